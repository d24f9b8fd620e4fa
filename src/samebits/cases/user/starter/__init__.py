"""The working example that `samebits init` writes."""

import json
from pathlib import Path

from samebits.atomic import all_or_none, write_atomically
from samebits.cases.user.pinning import pin_suite
from samebits.cases.user.starter.source import requirement
from samebits.errors import InputError

WORKFLOW = ".github/workflows/samebits.yml"
_FILES = {
    "crc32.wgsl": "crc32.wgsl",
    "suite.yaml": "suite.yaml",
    WORKFLOW: "workflow.yml",
}


def write_starter(folder: Path) -> list[Path]:
    """The files that it wrote, the pins last. It writes all of them or none, and replaces none."""
    paths = [folder / name for name in (*_FILES, "suite.pins.json")]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists, and is never replaced; name another folder")
    source = json.dumps(requirement() or "")
    with all_or_none(paths):
        for name, template in _FILES.items():
            text = Path(__file__).with_name(template).read_text(encoding="utf-8")
            data = text.replace('"@SOURCE@"', source).encode()
            write_atomically(folder / name, data, replace=False)
        pin_suite(folder / "suite.yaml")
    return paths
