"""Says, in the terms of a scene file, why msgspec refused a document."""

import re
import reprlib
import textwrap
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from tarnlight.scene import types
from tarnlight.scene.errors import label, listed, suggestion

# Parts of the scene format that this version lacks, so that they are not taken for misspellings.
UNSUPPORTED_CHOICES = {"shape": {"splats"}}
UNSUPPORTED = "not supported in this version"


def explain(document: dict[str, Any], error: msgspec.ValidationError) -> str:
    """`key.path: what is wrong; the remedy`, found by following the error's path through the data and its types."""
    place = re.search(r" - at `\$([\w.\[\]]*)`$", str(error))
    value: Any = document
    kind: inspect.Type = _scene_type()
    path: list[str] = []
    for step in re.findall(r"\w+", place[1] if place else ""):
        if step == "type":
            break
        if isinstance(value, dict):
            table = _table_for(value, kind)
            assert table is not None
            value, kind = value[step], next(field.type for field in table.fields if field.name == step)
            path.append(step)
        elif lists := [option for option in _options(kind) if isinstance(option, inspect.ListType)]:
            value, kind = value[int(step)], lists[0].item_type
            path.append(label(value.get("name") if isinstance(value, dict) else None, int(step)))
        else:
            break  # a vector is shown whole
    if isinstance(value, dict) and _tables(kind):
        key, problem = _table_problem(value, kind, path[-1] if path else "")
        path.append(key)
    else:
        problem = _value_problem(value, kind, path[-1])
    return f"{'.'.join(path)}: {problem}"


@cache
def _scene_type() -> inspect.Type:
    return inspect.type_info(types.Scene)


def _options(kind: inspect.Type) -> list[inspect.Type]:
    options = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    return [option for option in options if not isinstance(option, inspect.NoneType)]


def _tables(kind: inspect.Type) -> list[inspect.StructType]:
    return [option for option in _options(kind) if isinstance(option, inspect.StructType)]


def _table_for(value: dict[str, Any], kind: inspect.Type) -> inspect.StructType | None:
    return next((table for table in _tables(kind) if table.tag in (None, value.get("type"))), None)


def _table_problem(value: dict[str, Any], kind: inspect.Type, name: str) -> tuple[str, str]:
    """The key at fault in a table, and its problem."""
    table = _table_for(value, kind)
    if table is None:
        tags = [str(table.tag) for table in _tables(kind)]
        if "type" not in value:
            return "type", f"is missing; add it, as {_quoted(tags)}"
        return "type", _choice_problem(value["type"], tags, name)
    known = ["type"] * (table.tag is not None) + [field.name for field in table.fields]
    for key in value:
        if key not in known:
            where = f' for type "{table.tag}"' if table.tag else ""
            return key if str(key).isidentifier() else repr(key), f"unknown key{where}; {suggestion(str(key), known)}"
    missing = next(field for field in table.fields if field.required and field.name not in value)
    return missing.name, f"is missing; add it, as {_described(missing.type)}"


def _value_problem(value: Any, kind: inspect.Type, name: str) -> str:
    if isinstance(kind, inspect.UnionType) and isinstance(kind.types[0], inspect.LiteralType):  # or None
        kind = kind.types[0]
    if isinstance(kind, inspect.LiteralType) and isinstance(kind.values[0], int):
        return f"{_shown(value)} is not allowed; use {listed([str(choice) for choice in kind.values])}"
    if isinstance(kind, inspect.LiteralType):
        return _choice_problem(value, [str(choice) for choice in kind.values], name)
    if isinstance(kind, inspect.ListType) and isinstance(value, dict):
        return f"is one table; make it a list of tables, with [[double brackets]] or as {name} = [{{ ... }}]"
    if _tables(kind) and isinstance(value, list) and value and isinstance(value[0], dict):
        return "is a list of tables; make it one table, with [single brackets]"
    return f"{_shown(value)} is not allowed; use {_described(kind)}"


def _choice_problem(value: Any, choices: list[str], name: str) -> str:
    if not isinstance(value, str):
        return f"{_shown(value)} is not allowed; use {_quoted(choices)}"
    if value in UNSUPPORTED_CHOICES.get(name, ()):
        return f"{_shown(value)} is {UNSUPPORTED}; use {_quoted(choices)}"
    return f"{_shown(value)} is unknown; {suggestion(value, choices)}"


def _quoted(choices: list[str]) -> str:
    return listed([f'"{choice}"' for choice in choices])


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return textwrap.shorten(reprlib.repr(list(value) if isinstance(value, tuple) else value), 120).replace("'", '"')


def _described(kind: inspect.Type) -> str:
    """The values that `kind` accepts, in words."""
    if tables := _tables(kind):
        if tables[0].tag is None:
            return f"a table, with keys among {listed([field.name for field in tables[0].fields], 'and')}"
        return f"a table with type = {_quoted([str(table.tag) for table in tables])}"
    match kind:
        case inspect.UnionType():
            return ", or ".join(_described(option) for option in _options(kind))
        case inspect.FloatType():
            return f"a number {_range(kind)}"
        case inspect.IntType():
            return f"a whole number {_range(kind)}"
        case inspect.TupleType(item_types=(inspect.FloatType() as number, *others)):
            return f"a list of {1 + len(others)} numbers {_range(number)}"
        case inspect.TupleType(item_types=(inspect.IntType() as whole, *others)):
            return f"a list of {1 + len(others)} whole numbers {_range(whole)}"
        case inspect.VarTupleType():
            return f"a list of {kind.max_length} such numbers"
        case inspect.TupleType(item_types=(corner, _)):
            return f"[lower corner, upper corner], each {_described(corner)}"
        case inspect.ListType():
            return "a list of tables"
        case inspect.BoolType():
            return "true or false"
    return "text in quotes"


def _range(kind: inspect.FloatType | inspect.IntType) -> str:
    form = "d" if isinstance(kind, inspect.IntType) else "g"
    if kind.ge is None:
        return f"above {kind.gt:{form}} and up to {kind.le:{form}}"
    return f"from {kind.ge:{form}} to {kind.le:{form}}"
