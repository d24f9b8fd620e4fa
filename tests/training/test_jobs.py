"""`samebits run LOG` replays each stretch as a job, and signs what they find."""

import shutil
import zipfile

import pytest

import samebits as sb
from samebits.evidence.signing.keys import default_key_path
from samebits.evidence.signing.sign import zip_members
from samebits.resources import ROOT
from samebits.training.format.replays import Replayed, write_replays
from tests.pipeline.commands import SAMEBITS, last_line, run
from tests.training.runs import KEY, SIGNER, Forger, Run, flip, verdict

HOSTS = "hosts: [{name: a}, {name: a-1, resources: {mem_mb: 500}}]\nadapters: reference\n"
WHOLE = [Replayed(0, 3, 4, "cpu"), Replayed(4, 6, 3, "cpu"), Replayed(7, 9, 3, "cpu")]


def verified(bundle):
    return sb.verify(bundle, key=f"{default_key_path()}.pub", check=False)


def test_hosts_share_the_stretches_and_a_lie_is_signed_as_found(tmp_path):
    forger = Forger(Run().write(tmp_path / "mon journal", 6))
    forger.change(5, loss="00000000")
    forger.sign()
    (tmp_path / "run.yaml").write_text(HOSTS)
    out, _ = run(*SAMEBITS, "run", "mon journal", "--config", "run.yaml", cwd=tmp_path, code=3)
    found = verified(bundle := tmp_path / last_line(out))
    assert found.exit_code == 3 and "step 5: its loss is" in found.headline
    stretches = found.document["replay"]["stretches"]
    assert [(x["host"].split("@")[0], x["agreed"]) for x in stretches] == [("a", 4), ("a-1", 1)]
    assert found.document["logSigner"] == SIGNER and bundle.with_name("report.html").exists()


@pytest.mark.long
def test_an_honest_log_and_a_job_that_dies(log, tmp_path, monkeypatch):
    command = *SAMEBITS, "run", log, "--adapter", "cpu"
    assert verified(tmp_path / last_line(run(*command, cwd=tmp_path)[0])).headline.startswith(
        "VERIF"
    )
    hook = "import os, sys\nsys.addaudithook(lambda event, given: event == 'os.rename' and "
    hook += "str(given[1]).endswith('here-1.sealed') and os._exit(9))"
    (tmp_path / "sitecustomize.py").write_text(hook)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    found = verified(tmp_path / last_line(run(*command, cwd=tmp_path, code=3)[0]))
    assert "step 4: it was not replayed" in found.headline
    assert found.document["replay"]["steps"] == [[0, 3], [7, 9]]
    flip(log / "log.jsonl", 40)
    assert "step 0" in run(*command, cwd=tmp_path, code=1)[1]


@pytest.mark.slurm
def test_through_slurm(log, tmp_path):
    (tmp_path / "run.yaml").write_text(HOSTS)
    command = *SAMEBITS, "run", log, "--config", "run.yaml", "--profile", "slurm"
    out, _ = run(ROOT / "tools" / "with-slurm", *command, cwd=tmp_path)
    assert verified(tmp_path / last_line(out)).document["replay"]["whole"]


def bundle_of(log, path, stretches):
    write_replays(path, (log / "log.jsonl").read_bytes(), stretches, ["from a seed"], KEY)
    return path


def test_a_bundle_says_whose_replay_it_is_and_is_held_to_its_signature(honest, tmp_path):
    found = verdict(bundle := bundle_of(honest, tmp_path / "evidence.zip", WHOLE))
    assert found and not found.replayed and "in its signer's replay" in found.headline
    assert found.document["head"] == verdict(honest).document["head"]
    shutil.unpack_archive(bundle, tmp_path / "unzipped")
    assert verdict(tmp_path / "unzipped")
    with zipfile.ZipFile(bundle) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["replays.json"] = members["replays.json"].replace(b"cpu", b"gpu")
    bundle.write_bytes(zip_members(members))
    assert verdict(bundle).exit_code == 1


@pytest.mark.parametrize(
    "stretches",
    [WHOLE[:2], [*WHOLE[:2], Replayed(7, 9, 1, "cpu")], [*WHOLE[:2], Replayed(7, 9, 3, None)]],
)
def test_a_bundle_that_leaves_out_steps_and_does_not_say_so(honest, tmp_path, stretches):
    assert verdict(bundle_of(honest, tmp_path / "evidence.zip", stretches)).exit_code == 1


def test_a_stored_bundle_opens():
    assert verdict(ROOT / "tests" / "training" / "fixtures" / "replays-1.zip")
