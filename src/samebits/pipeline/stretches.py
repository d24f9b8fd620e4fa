"""The jobs of `samebits run LOG`: check the log, replay each stretch somewhere, and sign."""

from typing import Any

from samebits.atomic import write_atomically
from samebits.cases.execution import this_host
from samebits.errors import InputError, Refused, SamebitsError, explained
from samebits.evidence.format.causes import Rejected, about
from samebits.evidence.signing.keys import own_key, signing_key
from samebits.pipeline.folder import RunFolder
from samebits.pipeline.settings import Settings
from samebits.terminal import printable, progress
from samebits.training import telling
from samebits.training.choosing import in_words
from samebits.training.format import files
from samebits.training.format.log import open_log
from samebits.training.format.replays import LONGEST_TEXT, Replayed, open_replays, write_replays
from samebits.training.survey import survey


def prepare(settings: Settings, folder: RunFolder) -> None:
    """The chain is copied, so a log that is still being written is replayed as it is now."""
    assert settings.log
    if settings.imports or settings.cpus or settings.oracles or len(settings.adapters) > 1:
        raise InputError("a log is replayed with no imports, cpus or oracles, and on one adapter")
    signing_key(settings.key)
    with about(settings.log):
        data = files.contents(settings.log, files.CHAIN, files.LARGEST_CHAIN)
        log = open_log(settings.log, None, chain=data)
        graphs = survey(log)
    if not log.batches and log.index.size:
        raise InputError(f"{settings.log}: its batches are withheld; put {files.BATCHES} in it")
    plan = {
        "chain": folder.store(data),
        "stretches": [[each[0], each[-1]] for each in log.chain.stretches],
        "remarks": [graphs.start, *graphs.call_outs()],
    }
    write_atomically(folder.plans, folder.seal(folder.plans, 0, plan))


def jobs(settings: Settings, folder: RunFolder) -> list[str]:
    """A name for each stretch's job. The hosts take them in turn."""
    hosts, count = settings.hosts, len(_plan(folder)["stretches"])
    return [f"{hosts[at % len(hosts)].name}-{at}" for at in range(count)]


def replay_stretch(settings: Settings, folder: RunFolder, host: str, number: int) -> None:
    """A failure is written down, since a job that failed would keep the rest unsigned."""
    from samebits.training.replaying import replay

    assert settings.log
    plan = _plan(folder)
    first, last = plan["stretches"][number]
    stretch, device = range(first, last + 1), next(iter(settings.adapters), "auto")
    name = f"{host}@{this_host()}" if settings.is_fleet else this_host()
    try:
        with explained():
            log = open_log(settings.log, None, chain=folder.fetch(plan["chain"]))
            log.check([stretch])
            (found,) = replay(log, [stretch], device, settings.timeout)
    except SamebitsError as error:
        cause = str(error) if isinstance(error, Rejected) else f"step {first}: {error}"
        found = Replayed(first, last, 0, None, cause[:LONGEST_TEXT])
    progress(f"{name}: {found.fault or f'{in_words([stretch])} give the same bits'}")
    path = folder.journal(f"{host}-{number}")
    write_atomically(path, folder.seal(path, 0, found._replace(host=name)))


def sign(settings: Settings, folder: RunFolder) -> None:
    plan, found = _plan(folder), []
    for name, (first, last) in zip(jobs(settings, folder), plan["stretches"], strict=True):
        if (path := folder.journal(name)).exists() and (entries := list(folder.unseal(path))):
            found.append(Replayed(*entries[0]))
        else:
            fault = f"step {first}: it was not replayed: its job never started, or died"
            found.append(Replayed(first, last, 0, None, fault, name.rpartition("-")[0]))
    chain, key = folder.fetch(plan["chain"]), signing_key(settings.key)
    write_replays(folder.bundle, chain, found, plan["remarks"], key, settings.tsa_url)


def show(settings: Settings, folder: RunFolder) -> int:
    """Verifies the bundle as a stranger would."""
    from samebits.training.report import render_account

    signer, name = own_key(settings.key)
    account = telling.of_bundle(open_replays(folder.bundle, [signer]), name)
    write_atomically(folder.report, render_account(account).encode())
    print(*account.lines(), f"{'report':<9} {printable(folder.report)}\n", sep="\n")
    print(folder.bundle)
    return account.exit_code


def _plan(folder: RunFolder) -> Any:
    for plan in folder.unseal(folder.plans):
        return plan
    raise Refused(f"{folder.plans}: it is empty; nothing is signed, so run again")
