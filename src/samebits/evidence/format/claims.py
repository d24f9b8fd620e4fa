"""The claims that are signed as one file. Each one's schema also says how it is shown.

A schema's `description` is its claim in a sentence. Each property with a `title` is shown, in
order, with its own `description` as a remark. `"show": "tensors"` marks a list of tensors.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from samebits.evidence.format.documents import schema_of

INFERENCE_TYPE = "urn:samebits:inference:v1"


class ClaimType(NamedTuple):
    """`kind` names its module in `samebits.verdicts`, and `version` its predicate's version key."""

    kind: str
    schema: str
    version: str


# By the statement's `predicateType`.
CLAIMS = {
    "urn:samebits:receipt:v1": ClaimType("receipt", "receipt", "receiptVersion"),
    "urn:samebits:receipt:v2": ClaimType("receipt", "response", "receiptVersion"),
    INFERENCE_TYPE: ClaimType("inference", "inference", "inferenceVersion"),
}


def outline(claim: ClaimType) -> dict[str, Any]:
    """What a page shows of such a claim, as data that verify.html follows too."""
    root = schema_of(claim.schema)
    return {"sentence": root["description"], "parts": list(_parts(root, root))}


def _parts(schema: Mapping[str, Any], root: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for key, own in schema.get("properties", {}).items():
        if "title" in own:
            whole = _resolved(own, root)
            yield {
                "key": key,
                "title": own["title"],
                "remark": own.get("description", ""),
                "show": own.get("show", ""),
                "parts": list(_parts(_resolved(whole.get("items", whole), root), root)),
            }


def _resolved(schema: Mapping[str, Any], root: Mapping[str, Any]) -> Mapping[str, Any]:
    return root["$defs"][schema["$ref"].removeprefix("#/$defs/")] if "$ref" in schema else schema


def is_later(predicate_type: str) -> bool:
    """Whether it is another version of a claim that is known here."""
    family = predicate_type.rpartition(":v")[0]
    return predicate_type not in CLAIMS and any(t.rpartition(":v")[0] == family for t in CLAIMS)
