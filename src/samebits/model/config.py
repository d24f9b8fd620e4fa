"""Takes the settings of a model's JSON files, and names any that is wrong or not implemented."""

import json
import math
from collections.abc import Collection, Mapping
from typing import Any

from samebits.errors import InputError

LONGEST_CONTEXT = 2**17  # The domain of `rope`.
LARGEST_SIZE = 2**24


class Settings:
    """A JSON object whose keys are taken one by one, so that those left over can be refused."""

    def __init__(self, document: Mapping[str, Any], source: str) -> None:
        self.source = source
        self._left = {key: value for key, value in document.items() if value is not None}
        self._nulls = document.keys() - self._left.keys()

    def __contains__(self, key: str) -> bool:
        return key in self._left

    def is_null(self, key: str) -> bool:
        """Null stands for the default, except where a reader asks this."""
        return key in self._nulls

    def inner(self, key: str) -> "Settings":
        document = self.take(key, {})
        if not isinstance(document, dict):
            raise self.wrong(key, document, "an object or null")
        return Settings(document, f"{self.source}: {key}")

    def take(self, key: str, default: Any = None) -> Any:
        return self._left.pop(key, default)

    def size(self, key: str, default: int | None = None, most: int = LARGEST_SIZE) -> int:
        value = self.take(key, default)
        if type(value) is not int or not 0 < value <= most:
            raise self.wrong(key, value, f"a whole number from 1 to {most}")
        return value

    def number(self, key: str, default: float | None, least: float) -> float:
        value = self.take(key, default)
        if type(value) not in (int, float) or not least <= value < math.ldexp(1, 127):
            raise self.wrong(key, value, f"a finite number, {least} or more")
        return float(value)

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.take(key, default)
        if not isinstance(value, bool):
            raise self.wrong(key, value, "true or false")
        return value

    def tokens(self, key: str) -> frozenset[int]:
        value = self.take(key, [])
        tokens = value if isinstance(value, list) else [value]
        if any(type(token) is not int for token in tokens):
            raise self.wrong(key, value, "a token's number, or a list of them")
        return frozenset(tokens)

    def wrong(self, key: str, value: object, wanted: str) -> InputError:
        found = "missing" if value is None else _shown(value)
        return InputError(f"{self.source}: {key} is {found}; it must be {wanted}")

    def refuse(self, fixed: Mapping[str, tuple[object, ...]]) -> None:
        """Refuses any other value of these keys, and passes over the rest."""
        self.refuse_rest(fixed, self._left.keys() - fixed.keys())

    def refuse_rest(self, fixed: Mapping[str, tuple[object, ...]], inert: Collection[str]) -> None:
        refused = [
            f"{key} = {_shown(value)}"
            for key, value in self._left.items()
            if value not in fixed.get(key, ())
            and not (key in inert or key.startswith("_") or key.endswith("_version"))
        ]
        if refused:
            raise InputError(
                f"{self.source}: samebits does not implement {', '.join(refused)}. Choose another "
                "model or, to run this one without the setting, remove it from a copy of the folder"
            )


def _shown(value: object) -> str:
    text = json.dumps(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
