"""Where a log keeps what, its limits, and how a stranger's file is opened."""

from pathlib import Path
from typing import IO

from samebits.evidence.format.causes import Rejected

CHAIN, BATCHES, GRAPHS, CHECKPOINTS = "log.jsonl", "batches.bin", "graphs", "checkpoints"

LARGEST_CHAIN = 2**28
LARGEST_LINE = 2**24
LARGEST_GRAPH = 2**26
MOST_ELEMENTS = 2**32 - 1


def is_log(path: Path) -> bool:
    """A log is named by its folder, or by the chain in that."""
    return (path / CHAIN).exists() or (path.name == CHAIN and path.is_file())


def folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def graph_file(sha256: str) -> str:
    return f"{GRAPHS}/{sha256}.jsonl"


def checkpoint_file(step: int) -> str:
    return f"{CHECKPOINTS}/{step:08}.safetensors"


def opened(folder: Path, name: str) -> IO[bytes]:
    """A pipe or a device in a file's place would keep its reader for ever."""
    if not (folder / name).is_file():
        raise Rejected("missing-member", f"{name} is missing, or is not a plain file")
    return (folder / name).open("rb")


def contents(folder: Path, name: str, most: int) -> bytes:
    with opened(folder, name) as file:
        if (size := (folder / name).stat().st_size) > most:
            raise Rejected("over-limit", f"{name} is past the size limit of {most >> 20} MiB")
        return file.read(size)
