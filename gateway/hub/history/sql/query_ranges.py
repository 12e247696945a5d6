"""Finding the range of time that a user's query reads of each view, so that only its chunks are unpacked.

SQLite cannot tell that a condition on `ts` rules out whole chunks. The query itself is never changed, so
a range that is too wide only costs time. Whatever is not understood here therefore sets no bound.

This runs in `query_worker`, and like it imports nothing of the gateway's.
"""

import re
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import inf
from typing import NamedTuple

from sqlglot import exp
from sqlglot.dialects.sqlite import SQLite
from sqlglot.parsers.sqlite import SQLiteParser

MAX_SQL_CHARACTERS = 20_000
_DAY = 86_400_000
# Those at which a comparison is tried: the starts of the finest rollups, up to the year 4199.
_TIMES = range(0, 2**46, 300_000)

_NOT_ALIASES = {"sensor_id", "metric", "value", "unit", "ts", "width", "min", "max", "mean", "count"}
_NOT_ALIASES |= {"rowid", "oid", "_rowid_"}
_DATE_FUNCTIONS = {"date", "datetime", "julianday", "unixepoch"}
# These are neither random nor aggregates.
_PLAIN_FUNCTIONS = _DATE_FUNCTIONS | {"strftime", "time", "round", "abs", "coalesce", "ifnull", "iif"}
_SORTABLE_FORMAT = re.compile(r"%Y(-%m(-%d([ T]%H(:%M(:%S)?)?)?)?)?")
# The signs of the left side minus the right for which each holds.
_SIGNS: dict[type, tuple[int, int]] = {
    exp.GT: (1, 1),
    exp.GTE: (0, 1),
    exp.EQ: (0, 0),
    exp.LTE: (-1, 0),
    exp.LT: (-1, -1),
}
_OPERATORS = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}

_calculator = sqlite3.connect(":memory:")


class Range(NamedTuple):
    start: float = -inf
    end: float = inf


class Plan(NamedTuple):
    ranges: dict[str, Range]  # by view
    newest_rows: int = 0  # if newer readings alone give this many rows, older ones cannot change them
    series_to_copy: str = ""  # a condition on all that it reads, if it needs an index on their readings


class _Time(NamedTuple):
    """An expression that never falls as `ts` rises, but for changes of the local zone's offset."""

    sql: str
    is_number: bool = True


_TS = _Time("CAST(?1 AS INTEGER)")
Times = dict[tuple[str, str], _Time]  # by the table and the name that a query may use for each


class _Parser(SQLiteParser):
    """Keeps calls and operands as they were written: SQL that sqlglot writes may mean something else."""

    FUNCTIONS = {}  # noqa: RUF012

    def _parse_bitwise(self) -> exp.Expr | None:
        first = self._curr
        if operand := super()._parse_bitwise():
            operand.meta["text"] = self._find_sql(first, self._prev)
        return operand


def plan(sql: str, views: Iterable[str]) -> Plan:
    try:
        if query := _parse(sql):
            ranges = {
                view: _hull(_range_of(use, {"ts": _TS}) for use in _uses(query, view)) for view in views
            }
            return Plan(ranges, _newest_rows(query), _series_to_copy(query))
    except Exception:  # SQLite has the last word on what a query means, and on its mistakes
        pass
    return Plan({})


@lru_cache(maxsize=16)
def _parse(sql: str) -> exp.Expr | None:
    if len(sql) > MAX_SQL_CHARACTERS:
        return None
    dialect = SQLite()
    query = next(filter(None, _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql)), None)
    if not query or any(test.args.get("field") for test in query.find_all(exp.In)):  # `x IN table`
        return None
    return query


def _uses(query: exp.Expr, name: str) -> list[exp.Table]:
    """Some may mean a WITH clause of the same name, which can only widen the range."""
    return [table for table in query.find_all(exp.Table) if table.name.lower() == name.lower()]


def _range_of(source: exp.Expr, columns: dict[str, _Time]) -> Range:
    """Rows of this table or subquery that are outside it have no part in the answer."""
    if not columns or not (select := _select_of(source)):
        return Range()
    times = _times_of(source, select, columns)
    ranges = [_range_where(condition, times) for condition in _conditions(source, select)]
    if select.args.get("joins"):
        if _is_view(source):
            for other in _joined_by_time(source, select):
                times = _times_of(other, select, columns)
                ranges += (_range_where(condition, times) for condition in _conditions(other, select))
    elif isinstance(outer := select.parent, exp.Subquery | exp.CTE) and not outer.alias_column_names:
        uses = _uses(select.root(), outer.alias) if isinstance(outer, exp.CTE) else [outer]
        ranges.append(_hull(_range_of(use, _passed_on(select, times)) for use in uses))
    return _overlap(ranges)


def _select_of(source: exp.Expr) -> exp.Select | None:
    """None also if it has a RIGHT or FULL JOIN, whose conditions keep rows that fail them."""
    select = source.parent.parent if isinstance(source.parent, exp.From | exp.Join) else None
    if isinstance(select, exp.Select) and all(j.side in ("", "LEFT") for j in select.args.get("joins", [])):
        return select
    return None


def _is_view(source: exp.Expr) -> bool:
    own_tables = {table.alias.lower() for table in source.root().find_all(exp.CTE)}
    return isinstance(source, exp.Table) and source.name.lower() in {"readings", "rollups"} - own_tables


def _sources(select: exp.Select) -> list[exp.Expr]:
    return [clause.this for clause in (select.args["from_"], *select.args.get("joins", []))]


def _times_of(source: exp.Expr, select: exp.Select, columns: dict[str, _Time]) -> Times:
    joins = select.args.get("joins", [])
    table = source.alias_or_name.lower()
    shares_names = any(join.method or join.args.get("using") for join in joins)
    if shares_names and [other.alias_or_name.lower() for other in _sources(select)].count(table) > 1:
        return {}
    tables = [table] if shares_names and isinstance(source.parent, exp.Join) else [table, ""]
    times = {(table, name): time for table in tables for name, time in columns.items()}
    if not joins and _is_view(source):  # SQLite lets WHERE use the result's names, after the table's own
        results = _results(select, times)
        times |= {("", name): time for name, time in results.items() if name not in _NOT_ALIASES}
    return times


def _conditions(source: exp.Expr, select: exp.Select) -> Iterator[exp.Expr]:
    """Those that all of its rows must meet. That of a LEFT JOIN leaves the other tables whole."""
    clauses = [j.args.get("on") for j in select.args.get("joins", []) if not j.side or j is source.parent]
    for clause in filter(None, [*clauses, (where := select.args.get("where")) and where.this]):
        yield from clause.unnest().flatten() if isinstance(clause.unnest(), exp.And) else [clause.unnest()]


def _joined_by_time(source: exp.Expr, select: exp.Select) -> Iterator[exp.Expr]:
    """The other views whose `ts` must equal its own."""
    assert source.parent
    sources = _sources(select)
    tables = [other.alias_or_name.lower() for other in sources]
    if len(set(tables)) < len(tables):
        return
    if any(name.name.lower() == "ts" for name in source.parent.args.get("using") or ()):
        yield from filter(_is_view, sources[:1])
    for condition in _conditions(source, select):
        sides = (condition.this, condition.expression) if isinstance(condition, exp.EQ) else ()
        equal = {s.table.lower() for s in sides if isinstance(s, exp.Column) and s.name.lower() == "ts"}
        if source.alias_or_name.lower() in equal:
            yield from (s for s, table in zip(sources, tables, strict=True) if table in equal and _is_view(s))


def _passed_on(select: exp.Select, times: Times) -> dict[str, _Time]:
    """A subquery's columns, if a condition on them could as well be its own."""
    if select.args.get("limit") or not _is_row_by_row(select):
        return {}
    if select.expressions[0].is_star:
        return {name: time for (table, name), time in times.items() if table}
    is_named = all(isinstance(c, exp.Alias | exp.Column) and not c.is_star for c in select.expressions)
    return _results(select, times) if is_named else {}


def _results(select: exp.Select, times: Times) -> dict[str, _Time]:
    names = [column.output_name.lower() for column in select.expressions]
    found = zip(names, (_as_time(column.unalias(), times) for column in select.expressions), strict=True)
    return {name: time for name, time in found if time and name and names.count(name) == 1}


def _is_row_by_row(select: exp.Select) -> bool:
    parts = [*select.expressions, *filter(None, [select.args.get("order")])]
    return not any(map(select.args.get, ("group", "having", "distinct"))) and all(map(_is_plain, parts))


def _is_plain(expression: exp.Expr) -> bool:
    return not expression.find(exp.Query, exp.Window, exp.Placeholder, exp.Parameter) and all(
        isinstance(call, exp.Cast | exp.Case | exp.If | exp.CurrentDate | exp.CurrentTimestamp)
        or (isinstance(call, exp.Anonymous) and call.name.lower() in _PLAIN_FUNCTIONS)
        for call in expression.find_all(exp.Func)
    )


def _newest_rows(query: exp.Expr) -> int:
    """For `ORDER BY ts DESC LIMIT n` and `max(ts)`, straight from `readings`."""
    if not isinstance(query, exp.Select) or query.args.get("joins") or not query.args.get("from_"):
        return 0
    (source,) = _sources(query)
    if not _is_view(source) or [table.name.lower() for table in query.find_all(exp.Table)] != ["readings"]:
        return 0
    times = _times_of(source, query, {"ts": _TS})
    match (
        [column.unalias() for column in query.expressions],
        query.args.get("order"),
        query.args.get("limit"),
    ):
        case [exp.Anonymous(expressions=[argument]) as call], None, None if call.name.lower() == "max":
            is_whole = not query.args.get("group") and not query.args.get("having")
            return int(is_whole and _as_time(argument, times) == _TS)
        case _, exp.Order(expressions=[first, *_]), exp.Limit(expression=exp.Literal(is_int=True) as limit):
            # Here the result's names come first.
            others = {c.alias.lower() for c in query.expressions if _as_time(c.unalias(), times) != _TS}
            is_by_time = _as_time(first.this, times) == _TS and first.this.unnest().name.lower() not in others
            return int(limit.name) if is_by_time and first.args.get("desc") and _is_row_by_row(query) else 0
    return 0


def _series_to_copy(query: exp.Expr) -> str:
    uses = _uses(query, "readings")
    if not any(map(_is_looked_up, uses)):
        return ""
    return " OR ".join(" AND ".join(["true", *_names_of(use, follow=True)]) for use in uses)


def _is_looked_up(source: exp.Expr) -> bool:
    """For each row of an outer query, or of a join by nearness in time. SQLite indexes other joins itself."""
    if not (select := _select_of(source)):
        return False
    own = {"", *(other.alias_or_name.lower() for other in _sources(select))}
    for condition in _conditions(source, select):
        columns = [column for column in condition.find_all(exp.Column) if column.parent_select is select]
        is_of_two_times = len({column.table for column in columns if column.name.lower() == "ts"}) > 1
        is_near = is_of_two_times and isinstance(condition, exp.Between | exp.GT | exp.GTE | exp.LT | exp.LTE)
        if is_near or any(column.table.lower() not in own for column in columns):
            return True
    return False


def _names_of(source: exp.Expr, *, follow: bool) -> Iterator[str]:
    """Conditions such as `metric = 'power'`: its own, and those of a view whose name must be the same."""
    if not (select := _select_of(source)) or not _is_view(source):
        return
    names = _times_of(
        source, select, {name: _Time(name, is_number=False) for name in ("sensor_id", "metric")}
    )
    for test in (condition for condition in _conditions(source, select) if isinstance(condition, exp.EQ)):
        for left, right in ((test.left, test.right), (test.right, test.left)):
            if not (name := _as_time(left, names)):
                continue
            if right.is_string and "text" in right.meta:
                yield f"{name.sql} = {right.meta['text']}"
            elif follow and isinstance(right, exp.Column) and right.name.lower() == name.sql:
                tables = (t for t in source.root().find_all(exp.Table, exp.Subquery) if t.alias_or_name)
                named = [table for table in tables if table.alias_or_name.lower() == right.table.lower()]
                if len(named) == 1:
                    yield from (c for c in _names_of(named[0], follow=False) if c.startswith(name.sql))


def _range_where(condition: exp.Expr, times: Times) -> Range:
    """The condition holds for no time outside it. Where it has a bound, neither does it hold for NULL."""
    left, right = condition.this, condition.expression
    match condition:
        case exp.Paren():
            return _range_where(left, times)
        case exp.And():
            return _overlap(_range_where(side, times) for side in (left, right))
        case exp.Or():
            return _hull(_range_where(side, times) for side in (left, right))
        case exp.Between():
            low, high = condition.args["low"], condition.args["high"]
            return _overlap([_solve(left, low, 0, 1, times), _solve(left, high, -1, 0, times)])
        case exp.In():
            return _hull(_solve(left, item, 0, 0, times) for item in condition.expressions)
        case _ if signs := _SIGNS.get(type(condition)):
            least, most = signs
            return _overlap(
                [_solve(left, right, least, most, times), _solve(right, left, -most, -least, times)]
            )
    return Range()


def _solve(left: exp.Expr, right: exp.Expr, least: int, most: int, times: Times) -> Range:
    """Where `left - right` has a sign from `least` to `most`. SQLite compares them, by its own rules."""
    time, constant = _as_time(left, times), right.meta.get("text")
    if not time or not constant or right.find(exp.Column, exp.Collate) or not _is_plain(right):
        return Range()
    if not all(cast.to.is_type("int", "bigint") for cast in right.find_all(exp.Cast)):
        return Range()  # compared with a CAST to text, numbers are in another order
    comparison = f"SELECT ({time.sql} > ({constant})) - ({time.sql} < ({constant}))"

    def sign_at(ts: int) -> int:
        sign: int | None = _calculator.execute(comparison, (ts,)).fetchone()[0]
        if sign is None:
            raise sqlite3.DataError("not comparable")
        return sign

    first = bisect_left(_TIMES, least, key=sign_at) if least > -1 else 0
    after = bisect_left(_TIMES, most + 1, key=sign_at) if most < 1 else len(_TIMES)
    margin = _DAY if "localtime" in time.sql else 0
    return Range(
        _TIMES[first - 1] - margin if first else -inf, _TIMES[after] + margin if after < len(_TIMES) else inf
    )


def _as_time(expression: exp.Expr, times: Times) -> _Time | None:
    match expression:
        case exp.Column():
            return times.get((expression.table.lower(), expression.name.lower()))
        case exp.Paren():
            return _as_time(expression.this, times)
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Div() if _is_positive(expression.expression):
            form = f"({{}} {_OPERATORS[type(expression)]} {expression.expression.name})"
            return _applied(form, _as_time(expression.this, times), is_number=True)
        case exp.Anonymous():
            name, arguments, form = expression.name.lower(), expression.expressions, "{}"
            texts = [argument.name if argument.is_string else "" for argument in arguments]
            if name == "strftime" and texts and _SORTABLE_FORMAT.fullmatch(texts[0]):
                form, arguments, texts = f"'{texts[0]}', {{}}", arguments[1:], texts[1:]
            elif name not in _DATE_FUNCTIONS:
                return None
            if texts[1:] in (["unixepoch"], ["unixepoch", "localtime"]):
                form = f"{name}({form}, {', '.join(map(repr, texts[1:]))})"
                return _applied(form, _as_time(arguments[0], times), is_number=False)
    return None


def _is_positive(expression: exp.Expr) -> bool:
    return isinstance(expression, exp.Literal) and expression.is_number and float(expression.name) > 0


def _applied(form: str, time: _Time | None, *, is_number: bool) -> _Time | None:
    return _Time(form.format(time.sql), is_number) if time and time.is_number else None


def _overlap(ranges: Iterable[Range]) -> Range:
    starts, ends = zip(Range(), *ranges, strict=True)
    return Range(max(starts), min(ends))


def _hull(ranges: Iterable[Range]) -> Range:
    starts, ends = zip(*(list(ranges) or [Range()]), strict=True)
    return Range(min(starts), max(ends))
