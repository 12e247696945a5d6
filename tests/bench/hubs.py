"""2,000 hubs in a gateway that may open 1,024 files."""

import time

from gateway.testing.process import GATEWAY
from tests.bench.harness import MIB, CheckFailed, process_of, resident_bytes
from tests.bench.report import Table

FILES = 1_024
LIMITED = ["sh", "-c", f'ulimit -n {FILES} && exec "$@"', "sh", *GATEWAY]


def run(bench):
    hubs = bench.size(2_000, quick=150)
    table = Table(
        f"{hubs:,} hubs under `ulimit -n {FILES}`", "In all", "Each", "Most open files", "Most memory"
    )
    with bench.gateway(command=LIMITED) as server:
        token, process = server.token(), process_of(server)

        def create(number):
            server.call(token, "reportReading", "shed", number, hub=f"site-{number}")

        def read_back(number):
            rows = server.call(token, "query", "SELECT value FROM readings", hub=f"site-{number}")
            if rows != [{"value": number}]:
                raise CheckFailed(f"the hub site-{number} holds {rows}")

        for label, visit in (("Create, and store a reading", create), ("Wake, and read it back", read_back)):
            files = memory = 0
            started = time.monotonic()
            for number in range(hubs):
                visit(number)
                files, memory = max(files, process.num_fds()), max(memory, resident_bytes(server))
            seconds = time.monotonic() - started
            times = f"{seconds:.0f} s", f"{seconds / hubs * 1000:.0f} ms"
            table.add(label, *times, str(files), f"{memory / MIB:.0f} MiB")
    yield table
