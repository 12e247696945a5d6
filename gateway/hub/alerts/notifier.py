"""All that touches Apprise. It is imported on first use, and only ever runs on a thread.

A destination's URL holds its password, and Apprise repeats URLs in its log and its exceptions. So
neither gets out of this module: every error is put in our own words.
"""

import asyncio
import logging
import re
import threading
import warnings
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import cache
from typing import Any, Literal, TypeVar

from gateway.errors import BadRequest, GatewayError, Unavailable

ATTEMPT_SECONDS = 30
SOCKET_SECONDS = 10
MAX_THREADS = 64
_POLL_SECONDS = 0.05

# Apprise can also run programs, write to the desktop, the system log and USB devices, and read files.
# An admin's token may be confined to one hub, so only services that do none of that are allowed. They
# are listed, not the others, so that a new release of Apprise cannot widen it.
SERVICES = (
    *("json", "form", "xml", "apprise", "hassio", "ifttt"),
    *("mailto", "brevo", "mailgun", "postmark", "resend", "sendgrid", "ses", "smtp2go"),
    *("discord", "gchat", "matrix", "mmost", "nctalk", "rocket", "signal", "slack", "tgram", "wxteams"),
    *("whatsapp", "workflows", "zulip"),
    *("bark", "gotify", "ntfy", "pbul", "pover", "prowl", "psafer"),
    *("opsgenie", "pagerduty", "sns", "twilio", "vonage"),
)
_FILE_OPTION = re.compile(r"template|attach|pgp.*|wkd|.*file")
_HTTP_STATUS = re.compile(r"error=([1-5]\d\d)\b")
_REJECTIONS = ("400", "413", "422")

Kind = Literal["fired", "resolved", "test"]
_APPRISE_TYPES = {"fired": "failure", "resolved": "success", "test": "info"}

T = TypeVar("T")

_thread = threading.local()
_running: set[Hashable] = set()  # the keys that have a thread


class NotDelivered(Unavailable):
    def __init__(self, reason: str, *, is_rejection: bool = False) -> None:
        super().__init__(reason)
        self.is_rejection = is_rejection  # the service is there, and will not take this message


async def service_of(url: str) -> str:
    """The name of a URL's service. Raises BadRequest if the URL cannot be used. Sends nothing."""
    return await _run_on_thread(object(), lambda: str(_load(url).service_name))


async def send(key: Hashable, url: str, title: str, body: str, kind: Kind) -> None:
    """Raises NotDelivered. The title must hold no text from a device, as not every service escapes it."""
    try:
        async with asyncio.timeout(ATTEMPT_SECONDS):
            await _run_on_thread(key, lambda: _send(url, title, body, kind))
    except NotDelivered:
        raise
    except GatewayError as error:
        raise NotDelivered(str(error)) from None
    except TimeoutError:
        raise NotDelivered(f"The service did not answer within {ATTEMPT_SECONDS} seconds") from None
    except Exception as error:
        raise NotDelivered(f"Sending failed with {type(error).__name__}") from None


async def _run_on_thread(key: Hashable, function: Callable[[], T]) -> T:
    """Not in a pool, which calls that hang would fill, and which would keep the gateway from exiting.

    A key has one thread at most, even if its caller gave up, so its calls never overtake each other.
    """
    while key in _running or len(_running) >= MAX_THREADS:
        await asyncio.sleep(_POLL_SECONDS)
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            try:
                result = function()
            finally:
                _running.remove(key)
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    _running.add(key)
    try:
        threading.Thread(target=run, name="notify", daemon=True).start()
    except RuntimeError:
        _running.remove(key)
        raise
    return await asyncio.wrap_future(outcome)


def _send(url: str, title: str, body: str, kind: Kind) -> None:
    service = _load(url)
    service.socket_connect_timeout = service.socket_read_timeout = SOCKET_SECONDS
    _thread.complaints = []
    # Declared as text, the body is escaped for a service that takes HTML or Markdown.
    text = _apprise().NotifyFormat.TEXT
    if not service.notify(body=body, title=title, notify_type=_APPRISE_TYPES[kind], body_format=text):
        raise _explain(" ".join(_thread.complaints))


def _explain(complaints: str) -> NotDelivered:
    if status := _HTTP_STATUS.search(complaints):
        reason = f"The service answered with HTTP status {status[1]}"
        return NotDelivered(reason, is_rejection=status[1] in _REJECTIONS)
    if "connection error" in complaints.lower():
        return NotDelivered("The connection to the service failed")
    return NotDelivered("The service did not take the notification")


def _load(url: str) -> Any:
    apprise = _apprise()
    try:
        parts = apprise.plugins.url_to_dict(url)
        if parts:
            _check_allowed(parts)  # before the service is made, which may already open a file
        service = apprise.Apprise.instantiate(parts) if parts else None
    except BadRequest:
        raise
    except Exception:
        service = None
    if service is None:
        raise BadRequest(
            "Apprise cannot use this URL. A webhook is written json://host/path, or jsons:// for HTTPS"
        )
    return service


def _check_allowed(parts: dict[str, Any]) -> None:
    plugins = _apprise().plugins.N_MGR
    if not any(name in plugins and plugins[name] is plugins[parts["schema"]] for name in SERVICES):
        raise BadRequest(f"That service is not allowed. These are: {', '.join(sorted(SERVICES))}")
    if any(_FILE_OPTION.fullmatch(option.lower()) for option in parts.get("qsd", ())):
        raise BadRequest("A destination cannot have an option that names a file: template, attach or pgp")


def _intercept(record: logging.LogRecord) -> bool:
    """Apprise's warnings reach no log. The thread that is sending learns from them what went wrong."""
    getattr(_thread, "complaints", []).append(record.getMessage())
    return False


@cache
def _apprise() -> Any:
    logging.getLogger("apprise").addFilter(_intercept)
    logging.getLogger("apprise").setLevel(logging.WARNING)
    # The HTTP client under it names URLs too.
    logging.getLogger("urllib3").propagate = False
    warnings.filterwarnings("ignore", module="urllib3")
    import apprise

    return apprise
