"""Any signed claim as facts and tables, by its schema's outline. verify.html shows the same."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from samebits.evidence.format.claims import CLAIMS, outline
from samebits.evidence.format.inference import Inference, Tensor
from samebits.evidence.render.tensors import contents, form
from samebits.evidence.signing.envelope import Statement

# Of a list, the items that a page shows.
MOST_SHOWN = 64

# Of a tensor, the values that a terminal shows.
_MOST_PRINTED = 12


class Fact(NamedTuple):
    title: str
    text: str
    remark: str = ""


class Table(NamedTuple):
    """`more` counts the rows that are left out."""

    title: str
    remark: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    more: int = 0


def shown(statement: Statement) -> tuple[str, list[Fact], list[Table]]:
    """The claim in a sentence, and its parts."""
    about = outline(CLAIMS[statement.predicate_type])
    parts = [*_parts(about["parts"], statement.predicate), files_table(statement.subjects)]
    facts = [part for part in parts if isinstance(part, Fact)]
    return about["sentence"], facts, [part for part in parts if isinstance(part, Table)]


def files_table(files: Mapping[str, str]) -> Table:
    rows = sorted(files.items())
    return _table("Files", "Each is bound by its hash.", ("Name", "SHA-256"), rows, len(rows))


def tensor_table(title: str, remark: str, tensors: Sequence[Tensor]) -> Table:
    rows = ((x.name, form(x), contents(x, MOST_SHOWN), x.sha256) for x in tensors)
    return _table(title, remark, ("Name", "Holds", "Values", "SHA-256"), rows, len(tensors))


def inference_tables(inference: Inference) -> list[Table]:
    seed = "" if inference.seed is None else f"Its seed is {inference.seed}."
    return [
        tensor_table("Inputs", seed, inference.inputs),
        tensor_table("Outputs", "", inference.outputs),
        files_table(inference.files),
    ]


def inference_facts(inference: Inference) -> Iterator[tuple[str, str]]:
    """For a terminal: a model's files, its seed, and what went in and came out."""
    for name, sha256 in inference.files.items():
        yield "file", f"{name}, with the SHA-256 {sha256}"
    if inference.seed is not None:
        yield "seed", str(inference.seed)
    yield from (("input", tensor_line(x)) for x in inference.inputs)
    yield from (("output", tensor_line(x)) for x in inference.outputs)


def tensor_line(x: Tensor) -> str:
    by_hash = f", with the SHA-256 {x.sha256}" * (x.data is None)
    return f"{x.name} is {form(x)}: {contents(x, _MOST_PRINTED)}{by_hash}"


def _parts(parts: Iterable[Mapping[str, Any]], claim: Mapping[str, Any]) -> Iterator[Fact | Table]:
    for part in parts:
        title, remark, inner = part["title"], part["remark"], part["parts"]
        if (value := claim.get(part["key"])) is None:
            continue
        if part["show"] == "tensors":
            yield tensor_table(title, remark, list(map(Tensor.from_document, value)))
        elif inner and isinstance(value, list):
            rows = ([_words(item.get(column["key"])) for column in inner] for item in value)
            yield _table(title, remark, [column["title"] for column in inner], rows, len(value))
        elif inner and isinstance(value, dict):
            yield from _parts(inner, value)
        else:
            yield Fact(title, _words(value), remark)


def _table(
    title: str, remark: str, headings: Sequence[str], rows: Iterable[Sequence[str]], count: int
) -> Table:
    first = [row for _, row in zip(range(MOST_SHOWN), rows, strict=False)]
    return Table(title, remark, headings, first, count - len(first))


def _words(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key} {_words(item)}" for key, item in value.items()]
    if isinstance(value, list):
        more = f" and {len(value) - MOST_SHOWN:,} more" * (len(value) > MOST_SHOWN)
        return (", ".join(map(_words, value[:MOST_SHOWN])) or "none") + more
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)
