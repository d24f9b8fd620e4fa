"""Models on Hugging Face: their names, and fetching their files."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from samebits.errors import InputError
from samebits.extras import extra

HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w./-]+))?", re.ASCII)


def is_hub_name(name: str) -> bool:
    """A loaded folder's name never has this form: it gets `./` in front."""
    return bool(HUB_NAME.fullmatch(name))


def names_hub_commit(name: str) -> bool:
    """`owner/name@commit` always means Hugging Face, so no folder can pose as a published model."""
    match = HUB_NAME.fullmatch(name)
    return bool(match and re.fullmatch("[0-9a-f]{40}", match["revision"] or ""))


@cache
def _bar() -> type:
    """A progress bar that shows only once bytes arrive, so a cached model has none."""
    usual: Any = import_module("huggingface_hub.utils").tqdm

    class Bar(usual):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options["disable"] = options.get("disable") or options.get("unit") != "B"
            super().__init__(*arguments, **options)

        def display(self, *arguments: Any, **options: Any) -> Any:
            return self.n and super().display(*arguments, **options)

        def close(self) -> None:
            self.leave: bool = bool(self.n)
            super().close()

    return Bar


def download(
    repository: str, revision: str | None, patterns: Sequence[str], needed_by: str
) -> Path:
    """Fetches files into the Hugging Face cache, and returns their folder, named for the commit."""
    hub = extra("huggingface_hub", needed_by)
    try:
        options = {"revision": revision, "allow_patterns": patterns, "tqdm_class": _bar()}
        return Path(hub.snapshot_download(repository, **options))
    except Exception as error:  # The client lets the errors of its HTTP library through.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise InputError(
            f"{repository}: it is not here, and Hugging Face did not give it ({cause}). "
            "Check the name and the connection; a gated model needs `hf auth login`"
        ) from error
