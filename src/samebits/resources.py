"""Where the Snakefile, WGSL, pins and schemas are: inside an installed wheel, else the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

INSTALLED = (_PACKAGE / "data").is_dir()
ROOT = _PACKAGE / "data" if INSTALLED else _PACKAGE.parents[1]
