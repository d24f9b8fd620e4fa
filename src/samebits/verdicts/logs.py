"""The verdict on two training logs: whether their runs part, and where."""

from collections.abc import Sequence
from pathlib import Path

from samebits.atomic import write_output
from samebits.errors import InputError
from samebits.evidence.format.causes import Cause, about
from samebits.evidence.verify.verification import counted
from samebits.terminal import printable, progress
from samebits.training.format.files import folder_of, is_log
from samebits.training.format.log import Log, open_log
from samebits.training.parting import parting
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict


def compare(paths: Sequence[Path], request: Request) -> Verdict:
    if len(paths) != 2 or not all(map(is_log, paths)):
        raise InputError("a training log is compared with one other log, and nothing else")
    request.check_options("log", ["report"])
    request.check_report(map(folder_of, paths))
    keys = request.policy().keys
    logs = [_opened(path, keys) for path in paths]
    chains, found = [log.chain for log in logs], parting(*logs)
    common = min(chain.last for chain in chains)
    if found:
        headline, detail = f"THE RUNS PART at step {found.step}", found.detail
    else:
        word = "SAME" if chains[0].last == chains[1].last else "SAME AS FAR AS BOTH GO"
        headline = f"{word}: their states and losses agree from step 0 to step {common}"
        detail = "That is what they signed. No step was re-run; `verify --replay` does that"
    if request.report:
        from samebits.training.report import render_parting

        names, step = list(map(str, paths)), found.step if found else None
        write_output(request.report, render_parting(headline, detail, chains, names, step).encode())
        progress(f"wrote {request.report}")
    lines = [headline, f"  {detail}"]
    for name, path, chain in zip(("first", "second"), paths, chains, strict=True):
        length = counted(chain.last, "step") + ("" if chain.finished else ", UNFINISHED")
        lines.append(f"  {name:<7} {path}: {length}, signed by {chain.signer}")
    code = 3 if found else 0
    runs = [
        {"signer": x.signer, "steps": x.last, "finished": x.finished, "digest": x.steps[-1].root}
        for x in chains
    ]
    return Verdict(
        kind="logs",
        exit_code=code,
        headline=headline,
        causes=(Cause("conflict", f"step {found.step}: {detail}"),) if found else (),
        text="\n".join(map(printable, lines)),
        document={"exitCode": code, "logs": runs, "parting": found and found._asdict()},
    )


def _opened(path: Path, keys: frozenset[str]) -> Log:
    with about(path):
        return open_log(folder_of(path), keys)
