"""Strict JSON, its canonical form (RFC 8785), and the schemas that documents must fit."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import fastjsonschema
import rfc8785

from samebits.errors import InputError
from samebits.evidence.format.causes import Rejected
from samebits.resources import ROOT

LARGEST_INTEGER = 2**53 - 1

# The first UTF-8 byte of a character that UTF-16, which RFC 8785 sorts by, puts out of order.
_ASTRAL = re.compile(rb"[\xf0-\xff]")


def canonical(document: Any) -> bytes:
    return rfc8785.dumps(document)


def utc_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse(data: bytes, name: object) -> Any:
    """JSON as people save it, but with no repeated key and no NaN. `name` is for messages."""
    try:
        return json.loads(data, object_pairs_hook=_unique_keys, parse_constant=_no_constant)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid JSON: {error}") from error


def read_document(path: Path, schema: str) -> Any:
    """A JSON file that fits schemas/`schema`.schema.json."""
    document = parse(path.read_bytes(), path)
    check_schema(document, schema, path)
    return document


def parse_canonical(data: bytes, name: str) -> Any:
    """A signed document, which must be the one spelling of its value that RFC 8785 allows."""
    unusual: list[str] = []

    def fraction(token: str) -> float:
        unusual.append(token)
        return float(token)

    def integer(token: str) -> int:
        if abs(value := int(token)) > LARGEST_INTEGER:
            raise ValueError(f"the integer {token[:24]} is too large")
        return value

    try:
        document = json.loads(
            data.decode(), parse_float=fraction, parse_int=integer, parse_constant=_no_constant
        )
        if unusual or _ASTRAL.search(data):
            again = canonical(document)
        else:  # Here the standard library gives the same bytes, ten times sooner.
            text = json.dumps(document, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
            again = text.encode()
    except (ValueError, RecursionError) as error:
        raise Rejected("not-canonical", f"{name} is not canonical JSON: {error}") from error
    if again != data:
        raise Rejected("not-canonical", f"{name} is not canonical JSON (RFC 8785)")
    return document


def check_schema(document: Any, schema: str, name: object) -> None:
    """Raises `InputError`, naming the place, unless the document fits the schema of that name."""
    if fault := _schema_fault(document, schema):
        raise InputError(f"{name}: {fault} (see schemas/{schema}.schema.json)")


def check_signed(document: Any, schema: str, name: str, version: str | None = None) -> None:
    """`check_schema` for a signed document, whose key `version` says which format it is in."""
    number = document.get(version) if isinstance(document, dict) else None
    if type(number) is int and number > _newest(schema, str(version)):
        raise Rejected("newer-version", f"{name} has {version} {number}; upgrade samebits")
    if fault := _schema_fault(document, schema):
        raise Rejected("malformed", f"{name} does not fit its schema: {fault}")


@cache
def _newest(schema: str, version: str) -> int:
    own = schema_of(schema)["properties"].get(version, {})
    return int(own.get("maximum", own.get("const", 1)))


def _schema_fault(document: Any, schema: str) -> str | None:
    try:
        _validator(schema)(document)
    except fastjsonschema.JsonSchemaValueException as error:
        return re.sub(r"^data(\.|(?= ))", lambda m: "" if m[1] else "the document", error.message)
    return None


@cache
def _validator(schema: str) -> Callable[[Any], Any]:
    """Compiled to Python: `jsonschema` alone would take longer than all of verifying may."""
    document = _inlined(schema_of(schema))
    validator: Callable[[Any], Any] = fastjsonschema.compile(document, use_default=False)
    return validator


def _inlined(schema: Any) -> Any:
    """With its simplest definitions written where they are used. A call costs more than they do."""
    named = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    simple = {name: each for name, each in named.items() if "$ref" not in json.dumps(each)}

    def written(part: dict[str, Any]) -> Any:
        return simple.get(part["$ref"], part) if part.keys() == {"$ref"} else part

    return json.loads(json.dumps(schema), object_hook=written)


def schema_of(name: str) -> Any:
    return json.loads((ROOT / "schemas" / f"{name}.schema.json").read_bytes())


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"the key {key!r} appears twice")
        document[key] = value
    return document


def _no_constant(token: str) -> NoReturn:
    raise ValueError(f"{token} is not a JSON value")
