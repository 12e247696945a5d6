"""`gateway stats`"""

from __future__ import annotations

import codecs
import csv
import io
import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.options import Config, Data, Json
from gateway.cli.output import Table, print_json, printable
from gateway.cli.target import Hub, Metric, Target, Token, Url
from gateway.errors import BadRequest

if TYPE_CHECKING:
    from gateway.cli.clients import HubClient

Report = dict[str, Any]  # of one series, as `getReport` gives it

_CSV_FIGURES = {
    "amount": "amount",
    "cost": "cost",
    "unpriced": "unpriced",
    "min": "min",
    "average": "average",
    "max": "max",
    "minutesBelow": "minutes_below",
    "minutesAbove": "minutes_above",
}


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"
    ALL = "all"


def stats(
    sensor: Annotated[
        str | None,
        typer.Argument(
            metavar="[SENSOR]", help="An id, a label, or a pattern such as 'house/#'. Default: all."
        ),
    ] = None,
    metric: Metric = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Only sensors with this tag. Repeatable.")
    ] = None,
    this: Annotated[
        str | None,
        typer.Option(metavar="PERIOD", help="The day, week, month or year so far. Default: month."),
    ] = None,
    last: Annotated[
        str | None, typer.Option(metavar="PERIOD", help="The whole one before, or several, as in '7 days'.")
    ] = None,
    during: Annotated[
        str | None, typer.Option(metavar="RANGE", help="Such as yesterday, March, 2026-03 or 2026-03-14.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="From 2026-01-31 or 2026-01-31T12:00.")
    ] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Up to, but not including.")] = None,
    period: Annotated[
        Period, typer.Option("--period", "--by", case_sensitive=False, help="A row for each.")
    ] = Period.DAY,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Such as Europe/Paris. Default: the hub's.")
    ] = None,
    low: Annotated[float | None, typer.Option(metavar="N", help="Count the minutes below this.")] = None,
    high: Annotated[float | None, typer.Option(metavar="N", help="Count the minutes above this.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    json: Json = False,
    hub: Hub = None,
    url: Url = None,
    token: Token = None,
    data: Data = None,
    config: Config = None,
) -> None:
    """Show use, cost, averages and time on, by calendar period.

    \b
    gateway stats 'heat pump' --last month
    gateway stats cold-room --metric temperature --last month --low 2 --high 8 --csv
    """
    ranges = [words for words in (this and f"this {this}", last and f"last {last}", during) if words]
    if len(ranges) + bool(start or end) > 1:
        raise BadRequest("give only one of --this, --last, --during, and --start with --end")
    if as_csv and json:
        raise BadRequest("give either --csv or --json")
    asked = {"sensor": sensor, "metric": metric, "tags": _tags(tag or []), "period": period.value}
    asked_time = {"during": next(iter(ranges), None), "start": start, "end": end, "timezone": timezone}

    async def show(client: HubClient) -> None:
        reports = await client.call("getReport", **asked, **asked_time, low=low, high=high)
        if json:
            print_json(reports)
        elif as_csv:
            _print_csv(reports)
        else:
            _print_tables(reports)

    Target.chosen(url, token, hub, data, config).run(show)


def _tags(options: list[str]) -> dict[str, str]:
    tags: dict[str, str] = {}
    for option in options:
        name, _, value = (part.strip() for part in option.partition("="))
        if not (name and value):
            raise BadRequest(f"--tag {option!r} needs a name and a value, as in --tag room=Kitchen")
        if tags.setdefault(name, value) != value:
            raise BadRequest(f"a sensor has only one {name!r}: ask for each in turn")
    return tags


def _rows(report: Report) -> list[dict[str, Any]]:
    return [*report.get("periods", []), report["total"]]


def _print_tables(reports: list[Report]) -> None:
    print(f"From {reports[0]['start']} to {reports[0]['end']}, in {reports[0]['timezone']}")
    for report in reports:
        label = f" ({report['label']})" if "label" in report else ""
        print("\n" + printable(f"{report['sensorId']}{label}: {report['metric']}"))
        if len(report["total"]) == 2:  # only its name and coverage
            print("Nothing is known of this time.")
            continue
        columns = dict(_columns(report))
        Table(*columns).print(list(zip(*columns.values(), strict=True)))


def _columns(report: Report) -> Iterator[tuple[str, list[str]]]:
    """Headings, and the cells under each. Numbers line up on the right."""
    rows, unit, amount_unit = _rows(report), report.get("unit", ""), report.get("amountUnit", "")
    yield "Period", [row["period"].capitalize() for row in rows]
    headings = {
        "amount": f"Amount {amount_unit}",
        "cost": f"Cost {report.get('currency')}",
        "unpriced": f"Unpriced {amount_unit}",
        "min": f"Min {unit}",
        "average": f"Average {unit}",
        "max": f"Max {unit}",
        "minutesBelow": "Minutes below",
        "minutesAbove": "Minutes above",
    }
    figures = {headings[key].strip(): [row.get(key) for row in rows] for key in headings if key in rows[-1]}
    states = sorted(report["total"].get("hours", {}))
    names = {"0": "off", "1": "on"} if set(states) <= {"0", "1"} else {}
    for state in states:
        hours = [row["hours"].get(state, 0) if "hours" in row else None for row in rows]
        figures[f"Hours {names.get(state, state)}"] = hours
    cells = {heading: list(map(_number, numbers)) for heading, numbers in figures.items()}
    cells["Covered"] = [f"{int(row['coverage'] * 1000 + 1e-6) / 10:g}%" for row in rows]
    for heading, texts in cells.items():
        width = max(map(len, [heading, *texts]))
        yield heading.rjust(width), [text.rjust(width) for text in texts]


def _number(figure: float | None) -> str:
    if figure is None:
        return ""
    return f"{figure:.2g}" if 0 < abs(figure) < 0.005 else f"{figure:,.2f}"


def _print_csv(reports: list[Report]) -> None:
    text = io.StringIO()
    names = [
        "sensor_id",
        "label",
        "metric",
        "period",
        "timezone",
        "coverage",
        "amount",
        "amount_unit",
        "cost",
    ]
    names += ["currency", "unpriced", "min", "average", "max", "unit", "minutes_below", "minutes_above"]
    writer = csv.DictWriter(text, [*names, "state", "hours"])
    writer.writeheader()
    for report in reports:
        writer.writerows(_csv_rows(report))
    if sys.stdout.isatty():
        print("\n".join(map(printable, text.getvalue().split("\r\n"))), end="")
    else:  # without the mark, Excel misreads ° and €
        sys.stdout.buffer.write(codecs.BOM_UTF8 + text.getvalue().encode())


def _csv_rows(report: Report) -> Iterator[dict[str, object]]:
    """One for each period, or for each state in it."""
    from gateway.hub.transfer.cells import escape_name, escape_unit  # the hub is slow to import

    texts = {"sensor_id": "sensorId", "label": "label", "metric": "metric", "timezone": "timezone"}
    units = {"unit": "unit", "amount_unit": "amountUnit", "currency": "currency"}
    series = {column: escape_name(report[key]) for column, key in texts.items() if report.get(key)}
    series |= {column: escape_unit(report[key]) for column, key in units.items() if report.get(key)}
    for row in _rows(report):
        cells = series | {"period": row["period"], "coverage": row["coverage"]}
        cells |= {column: row.get(key) for key, column in _CSV_FIGURES.items()}
        if "hours" not in row:
            yield cells
        for state, hours in sorted(row.get("hours", {}).items()):
            yield cells | {"state": escape_name(state), "hours": hours}
