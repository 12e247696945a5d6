"""`gateway report-host`"""

import signal
import socket
from contextlib import closing, suppress
from typing import Annotated

import typer

from gateway.cli.options import DEFAULT_URL, Hub, Interval, Token, Url, checked_interval, checked_token
from gateway.errors import BadRequest, GatewayError
from gateway.logs import configure_logging
from gateway_devices.errors import DeviceError, TokenRefused


def report_host(
    url: Url = DEFAULT_URL,
    token: Token = None,
    hub: Hub = None,
    interval: Interval = 10,
    once: Annotated[bool, typer.Option("--once", help="Report once, and exit when it is stored.")] = False,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="Report as the sensor host/NAME. Default: this machine's name."
        ),
    ] = None,
) -> None:
    """Report this machine's temperatures, load, memory and disks."""
    sensor_id = _sensor_id(socket.gethostname().partition(".")[0] if name is None else name)
    token, interval = checked_token(token, f"{sensor_id}/#"), checked_interval(interval)

    # paho and psutil are slow to import, and other commands do without them.
    from gateway_devices.endpoint import Endpoint
    from gateway_devices.host import Host
    from gateway_devices.reporter import Reporter

    configure_logging()
    try:
        endpoint = Endpoint.parse(url, hub)
        with closing(Reporter(endpoint, token, sensor_id, Host().measure)) as reporter:
            if once:
                print(f"Stored {len(reporter.report_once())} readings as {sensor_id} at {endpoint}.")
                return
            with suppress(KeyboardInterrupt):
                signal.signal(signal.SIGTERM, signal.default_int_handler)
                count = len(reporter.start())
                print(f"Reporting {count} metrics as {sensor_id} to {endpoint}. Ctrl-C stops.", flush=True)
                reporter.keep_reporting(interval)
    except TokenRefused as error:
        raise GatewayError(f"{error}. It takes a device token with --topics '{sensor_id}/#'") from None
    except DeviceError as error:
        raise GatewayError(str(error)) from None


def _sensor_id(name: str) -> str:
    if not (0 < len(name) <= 100 and name.isprintable()) or set(name) & set("/+#$"):
        raise BadRequest(
            f"{name[:100]!r} cannot name a host: give --name up to 100 characters, but no / + # $"
        )
    return f"host/{name}"
