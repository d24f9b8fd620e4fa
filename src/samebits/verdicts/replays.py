"""The verdict on the bundle that `samebits run LOG` signs."""

from pathlib import Path

from samebits.evidence.format.causes import about
from samebits.training import telling
from samebits.training.format.replays import open_replays
from samebits.verdicts.log import verdict_of
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict


def judge(path: Path, request: Request) -> Verdict:
    policy = request.policy()
    request.check_report([path])
    with about(path):
        found = open_replays(path, policy.keys, request.tsa_root)
    account = telling.of_bundle(found, policy.key_names.get(found.signer))
    return verdict_of("replays", account, request, replayed=False)
