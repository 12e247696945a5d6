import itertools
import time
from contextlib import closing

import pytest
from structlog.testing import capture_logs

from gateway_devices.endpoint import Endpoint
from gateway_devices.readings import Reading
from gateway_devices.reporter import Reporter


class Enough(Exception):
    pass


@pytest.mark.parametrize(("max_backlog", "lost"), [(1000, []), (3, [1, 2, 3])])
def test_an_outage_loses_only_the_oldest_reports_that_do_not_fit(serve, max_backlog, lost):
    server, counter, measured_at = serve(), itertools.count(), {}

    def stored():
        return dict(server.rows("SELECT value, ts FROM readings ORDER BY ts"))

    def measure():
        """The gateway is away from the second report to the sixth."""
        number = next(counter)
        if number == 1:
            server.kill()
        elif number == 6:
            server.start()
        elif number > 6 and 6 in stored():
            raise Enough
        measured_at[number] = int(time.time() * 1000)
        return [Reading("count", number)]

    reporter = Reporter(Endpoint.parse(server.url), server.token("device"), "shed", measure, max_backlog)
    with closing(reporter), capture_logs() as events, pytest.raises(Enough):
        reporter.start()
        reporter.keep_reporting(0.3)

    assert [number for number in range(7) if number not in stored()] == lost
    assert measured_at[4] <= stored()[4] <= measured_at[5], "a late report keeps the time it was measured"
    assert [event["event"] for event in events] == ["gateway_away", "gateway_back"]
    assert events[1]["reports_dropped"] == len(lost)
