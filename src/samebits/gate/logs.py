"""The training logs in results/published/logs/. Each has its signer's NAME.pub beside it."""

from collections.abc import Iterator
from pathlib import Path

from samebits.errors import Refused, SamebitsError, explained
from samebits.evidence.signing.keys import trusted_fingerprint
from samebits.pins import Pins
from samebits.training.format import files
from samebits.training.format.log import open_log

FOLDER = Path("results", "published", "logs")


def log_pins(root: Path) -> dict[str, dict[str, str]]:
    return {name: _pin(root / FOLDER / name) for name in sorted(_names(root))}


def check_logs(pins: Pins) -> Iterator[str | None]:
    """The last line of a chain fixes every byte of its log."""
    for name in sorted(_names(pins.root) | pins.logs.keys()):
        try:
            is_same = _pin(pins.root / FOLDER / name) == pins.logs.get(name)
        except SamebitsError as error:
            yield str(error)
        else:
            fault = "it has no pin, or another; restore it, or run `make repin` to publish it"
            yield None if is_same else f"{FOLDER.as_posix()}/{name}: {fault}"


def _names(root: Path) -> set[str]:
    return {path.name.removesuffix(".pub") for path in (root / FOLDER).glob("[!.]*")}


def _pin(folder: Path) -> dict[str, str]:
    """Of a log that is whole, signed to its end, and has nothing else in it."""
    try:
        with explained():
            log = open_log(folder, [trusted_fingerprint(f"{folder}.pub")])
            log.check(log.chain.stretches)
        due = {files.CHAIN, files.BATCHES, *map(files.graph_file, log.wirings)}
        due |= set(map(files.checkpoint_file, log.chain.checkpoints))
        found = {p.relative_to(folder).as_posix() for p in folder.rglob("*") if not p.is_dir()}
        if found != due:
            raise Refused(f"{min(found ^ due)} is missing, or was added")
        if not log.chain.finished or (folder / files.BATCHES).stat().st_size != log.index.size:
            raise Refused("it is unfinished, or has bytes that are not signed")
    except SamebitsError as error:
        raise Refused(f"{FOLDER.as_posix()}/{folder.name}: {error}") from error
    return {"signer": log.chain.signer, "head": log.chain.head}
