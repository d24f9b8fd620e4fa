"""The verdict on a training log, with its replay and its report."""

import math
from pathlib import Path

from samebits.atomic import write_output
from samebits.errors import InputError
from samebits.evidence.format.causes import about
from samebits.terminal import progress
from samebits.training import telling
from samebits.training.choosing import chosen, in_words, merged
from samebits.training.format.files import BATCHES, folder_of
from samebits.training.format.log import open_log
from samebits.training.survey import survey
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict


def judge(path: Path, request: Request) -> Verdict:
    policy, folder = request.policy(), folder_of(path)
    request.check_report([folder, request.inputs])
    if request.inputs and not (request.inputs / BATCHES).is_file():
        raise InputError(f"{request.inputs}: --inputs takes the folder that has {BATCHES}")
    if request.timeout is not None and not 0 < request.timeout < math.inf:
        raise InputError(f"--timeout is a number of seconds above 0, not {request.timeout}")
    for own in (k for k in request.key if Path(k).resolve().is_relative_to(folder.resolve())):
        progress(f"warning: {own} came with the log, so it does not show who signed it")
    with about(path):
        log = open_log(folder, policy.keys, request.inputs)
        stretches = chosen(log.chain, request.steps, request.sample)
        graphs = survey(log)
        log.check(stretches)
    replays = []
    if request.replay:
        from samebits.training.replaying import STEP_SECONDS, replay

        progress(f"replaying {in_words(merged(stretches), 8)}")
        seconds = request.timeout or STEP_SECONDS
        replays = list(replay(log, stretches, request.adapter or "auto", seconds))
    account = telling.of_log(log, graphs, replays, policy.key_names.get(log.chain.signer))
    return verdict_of("log", account, request, replayed=account.is_whole)


def verdict_of(kind: str, account: telling.Account, request: Request, *, replayed: bool) -> Verdict:
    if request.report:
        from samebits.training.report import render_account

        write_output(request.report, render_account(account).encode())
        progress(f"wrote {request.report}")
    return Verdict(
        kind=kind,
        exit_code=account.exit_code,
        headline=account.headline,
        causes=account.causes,
        signer=account.more["signer"],
        time=account.more["time"],
        replayed=replayed,
        notes=(*account.warnings, *account.notes),
        text="\n".join(account.lines()),
        document=account.document(),
    )
