"""`gateway import` and `gateway export` of CSV, with no gateway serving the folder. Starting up counts."""

import csv
import time

from gateway.testing.files import DataFiles
from gateway.testing.process import run_gateway
from tests.bench import datasets
from tests.bench.harness import CheckFailed
from tests.bench.report import Table


def seconds_of(*arguments):
    started = time.monotonic()
    if (done := run_gateway(*arguments)).returncode:
        raise CheckFailed(f"gateway {arguments[0]}: {done.stderr}")
    return time.monotonic() - started


def run(bench):
    readings = datasets.friendly(**bench.size({}, quick={"devices": 1, "days": 1}))
    table = Table(f"{len(readings):,} readings as CSV", "A second")
    with bench.scratch() as folder:
        source, copy, files = folder / "in.csv", folder / "out.csv", DataFiles(folder / "data")
        with source.open("w", newline="") as file:
            csv.writer(file).writerows([("sensor_id", "metric", "ts", "value"), *readings])
        for command, arguments in (("import", [source]), ("export", ["-o", copy])):
            seconds = seconds_of(command, *arguments, "--data", files.data)
            table.add(f"`gateway {command}`", f"{len(readings) / seconds:,.0f}")
        if sorted(files.rows("SELECT sensor_id, metric, ts, value FROM readings")) != sorted(readings):
            raise CheckFailed("what is stored is not what was imported")
        with copy.open(newline="") as file:
            exported = sorted(float(row["value"]) for row in csv.DictReader(file))
        if exported != sorted(value for *_, value in readings):
            raise CheckFailed("what was exported is not what is stored")
    yield table
