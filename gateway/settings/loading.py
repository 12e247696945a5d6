"""Settings come from flags, then `GATEWAY_*` variables, then a TOML file, then the defaults."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.inspect import StructType, Type, VarTupleType, type_info

from gateway.errors import BadRequest
from gateway.settings.values import Settings

_PREFIX = "GATEWAY_"
_OTHER_VARIABLES = {"CONFIG", "TOKEN", "URL"}  # read by the commands themselves
_LIST_VARIABLES = {"TRUSTED_PROXIES", "ALLOWED_ORIGINS"}  # separated by commas


def load_settings(config: Path | None, **flags: object) -> Settings:
    """Flags that were not given are None."""
    config = config or (Path(name) if (name := os.environ.get("GATEWAY_CONFIG")) else None)
    merged: dict[str, Any] = {}
    if config:
        merged = _read_file(config)
        # Converted alone first, so that an error names the file and its paths start from its folder.
        merged = msgspec.to_builtins(_convert(merged, str(config), config.parent), enc_hook=str)
        if (merged["agents"] or "").endswith(".py"):
            merged["agents"] = str(config.parent / merged["agents"])
    for path, value in _read_variables(os.environ):
        section = merged.setdefault(path[0], {}) if len(path) > 1 else merged
        section[path[-1]] = value
    merged |= {name: value for name, value in flags.items() if value is not None}
    return _convert(merged, "a flag or GATEWAY_* variable", Path())


def _convert(values: dict[str, Any], source: str, base: Path) -> Settings:
    def to_path(_: type, value: object) -> Path:
        if not isinstance(value, str | Path) or not value:
            raise ValueError("Expected a path")
        try:
            path = (base / Path(value).expanduser()).absolute()
        except RuntimeError:
            raise ValueError(f"There is no home folder for {value}") from None
        if b"\0" in os.fsencode(path):  # which raises if this system's locale cannot spell it
            raise ValueError("A path cannot hold a null character")
        return path

    try:
        return msgspec.convert(values, Settings, strict=False, dec_hook=to_path)
    except msgspec.ValidationError as error:
        raise BadRequest(f"{source}: {str(error).replace('`$.', '`')}") from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadRequest(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadRequest(f"{path} is not UTF-8 text: save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise BadRequest(f"{path} is not valid TOML: {error}") from None
    known = [".".join(name) for name in _setting_names(type_info(Settings))]
    for name in _names_in(values, type_info(Settings)):
        if name not in known:
            raise BadRequest(f"{path}: unknown setting {name!r}{_suggestion(name, known)}")
    return values


def _read_variables(environment: Mapping[str, str]) -> Iterator[tuple[tuple[str, ...], object]]:
    known = {"_".join(path).upper(): path for path in _setting_names(type_info(Settings), into_lists=False)}
    for variable, value in environment.items():
        name = variable.removeprefix(_PREFIX)
        if name == variable or name in _OTHER_VARIABLES or not value:
            continue
        if name in _LIST_VARIABLES:
            yield known[name], value.replace(",", " ").split()
        elif name in known:
            yield known[name], value
        # Other software uses the prefix too, so only a near miss counts as a mistake.
        elif close := difflib.get_close_matches(name.upper(), [*known, *_OTHER_VARIABLES], n=1, cutoff=0.7):
            raise BadRequest(f"unknown variable {variable}: did you mean {_PREFIX}{close[0]}?")


def _fields(kind: Type) -> dict[str, Type]:
    kind = kind.item_type if isinstance(kind, VarTupleType) else kind
    return {field.encode_name: field.type for field in kind.fields} if isinstance(kind, StructType) else {}


def _setting_names(kind: Type, into_lists: bool = True) -> Iterator[tuple[str, ...]]:
    for name, field in _fields(kind).items():
        if not _fields(field):
            yield (name,)
        elif into_lists or not isinstance(field, VarTupleType):
            yield from ((name, *rest) for rest in _setting_names(field))


def _names_in(values: object, kind: Type) -> Iterator[str]:
    """The dotted names that a file sets."""
    for table in values if isinstance(values, list) else [values]:
        for name, value in table.items() if isinstance(table, dict) else ():
            field = _fields(kind).get(name)
            if field and _fields(field):
                yield from (f"{name}.{inner}" for inner in _names_in(value, field))
            else:
                yield name


def _suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    sections = sorted({other.partition(".")[0] for other in known if "." in other})
    leaf = name.rpartition(".")[2]
    if leaf in known:
        return f": {leaf!r} belongs above the first [section]"
    close = difflib.get_close_matches(name.lower(), known + sections, n=1)
    return f": did you mean {close[0]!r}?" if close else ""
