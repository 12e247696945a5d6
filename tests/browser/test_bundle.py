import gzip
import re

from gateway.server.endpoints.dashboard import STATIC
from tests.support.programs import missing


def test_the_dashboard_is_under_150_kib_gzipped():
    if not (page := STATIC / "index.html").exists():
        missing("the dashboard has not been built: run `make web`")
    # By the page's links, since the folder may also hold earlier builds.
    linked = [STATIC / link for link in re.findall(r'(?:src|href)="/([^"]+)"', page.read_text())]
    assert {file.suffix for file in linked} >= {".js", ".css"}
    assert sum(len(gzip.compress(file.read_bytes())) for file in [page, *linked]) < 150 * 1024
