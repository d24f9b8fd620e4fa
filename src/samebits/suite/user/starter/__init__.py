"""The working example that `samebits init` writes."""

from pathlib import Path

from samebits.errors import InputError
from samebits.evidence.atomic import write_atomically
from samebits.suite.user.pinning import pin_suite
from samebits.version import VERSION

_FILES = {
    "crc32.wgsl": "crc32.wgsl",
    "suite.yaml": "suite.yaml",
    ".github/workflows/samebits.yml": "workflow.yml",
}


def write_starter(folder: Path) -> list[Path]:
    """The files that it wrote, the pins last. It writes none if any is already there."""
    paths = [folder / name for name in _FILES]
    for path in (*paths, folder / "suite.pins.json"):
        if path.exists():
            raise InputError(f"{path} exists, and is never replaced; name another folder")
    for path, template in zip(paths, _FILES.values(), strict=True):
        text = Path(__file__).with_name(template).read_text(encoding="utf-8")
        write_atomically(path, text.replace("@VERSION@", VERSION).encode(), replace=False)
    return [*paths, pin_suite(folder / "suite.yaml")]
