"""Lists, tuples and dicts of values, taken apart and put together again."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from samebits.errors import InputError

MOST_DEPTH = 64

# None for a leaf. Otherwise the container's type, a mapping's keys, and the items' own structures.
Structure = tuple[type, tuple[Hashable, ...] | None, tuple["Structure", ...]] | None


def flatten(value: Any, leaves: list[Any], depth: int = 0) -> Structure:
    """Appends the leaves in order."""
    if not isinstance(value, list | tuple | dict):
        leaves.append(value)
        return None
    if depth == MOST_DEPTH:
        raise InputError(f"lists and dicts nest more than {MOST_DEPTH} deep, or hold themselves")
    keys, items = (tuple(value), value.values()) if isinstance(value, dict) else (None, value)
    return type(value), keys, tuple([flatten(item, leaves, depth + 1) for item in items])


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, parts = structure
    items = [unflatten(part, leaves) for part in parts]
    if keys is not None:
        pairs: Mapping[Hashable, Any] = dict(zip(keys, items, strict=True))
        return kind(None, pairs) if hasattr(kind, "default_factory") else kind(pairs)
    return kind(*items) if hasattr(kind, "_fields") else kind(items)
