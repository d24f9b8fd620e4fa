"""What goes wrong between the plans and the signature. None of it may end as a pass."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from samebits.errors import InputError, Refused
from samebits.evidence.signing.keys import signing_key
from samebits.pipeline.folder import RunFolder
from samebits.pipeline.host import run_host
from samebits.pipeline.sign import salvage, sign, write_manifest
from samebits.runners import isolated
from samebits.runners.isolated import IsolatedRunner
from tests.pipeline.cases import adapter_records, case, finish_run, start_run, verified

FLEET = [{"name": "a"}, {"name": "b"}]


@pytest.fixture
def one_adapter(monkeypatch, lavapipe):
    """Spares a test the subprocess that finds the adapters."""
    monkeypatch.setattr("samebits.pipeline.host.list_adapters", lambda **_: [lavapipe.adapter])


def outcomes(verification):
    return {r.kernel.removeprefix("tiny:"): r.outcome for r in adapter_records(verification)}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(signal.SIGKILL, "was ended by signal 9"), (signal.SIGSTOP, "gave no answer within 0.2 s")],
    ids=["killed", "hung"],
)
def test_a_lost_runner_fails_its_case_and_the_rest_still_run(
    tmp_path, monkeypatch, one_adapter, fault, reason
):
    cases = [case("before"), case("during"), case("later")]
    run = IsolatedRunner.run

    def run_with_fault(self, plan, read):
        self.seconds = 120
        if plan == cases[1].plan:
            os.kill(self._worker._process.pid, fault)
            self.seconds = 0.2 if fault == signal.SIGSTOP else 120
        return run(self, plan, read)

    monkeypatch.setattr(IsolatedRunner, "run", run_with_fault)
    settings, folder = start_run(tmp_path, cases)
    run_host(settings, folder, "here")
    verification = finish_run(settings, folder)
    assert outcomes(verification) == {"before": "pass", "during": "fail", "later": "pass"}
    assert verification.exit_code == 3 and reason in verification.causes[0].message


def test_an_adapter_that_always_hangs_is_given_up(tmp_path, one_adapter):
    cases = [case(f"c{n}") for n in range(isolated.MOST_LOSSES + 1)]
    settings, folder = start_run(tmp_path, cases, timeout=0.001)
    run_host(settings, folder, "here")
    records = adapter_records(finish_run(settings, folder))
    assert {record.outcome for record in records} == {"fail"}
    assert records[-1].reason.startswith("not run after 3 losses")


def test_with_no_adapter_the_reference_alone_is_no_pass(tmp_path, monkeypatch):
    for name in ("VK_ICD_FILENAMES", "VK_DRIVER_FILES", "__EGL_VENDOR_LIBRARY_FILENAMES"):
        monkeypatch.setenv(name, str(tmp_path / "none.json"))
    monkeypatch.delenv("VK_ADD_DRIVER_FILES", raising=False)
    settings, folder = start_run(tmp_path, [case()], adapters=[])
    run_host(settings, folder, "here")
    verification = finish_run(settings, folder)
    assert [r.outcome for r in verification.manifest.records if r.site.is_reference] == ["pass"]
    assert [cause.code for cause in verification.causes] == ["fail", "not-passed"]
    assert "no adapter was found; install" in verification.causes[0].message


def test_an_adapter_that_is_asked_for_must_be_there(tmp_path, one_adapter):
    settings, folder = start_run(tmp_path, [case()], adapters=["lavapipe", "nonesuch"])
    with pytest.raises(InputError, match="no adapter is named 'nonesuch'; this machine has lava"):
        run_host(settings, folder, "here")


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """Two hosts' work, with a case that failed, up to the signature."""
    cases = [case("good"), case("wrong", "out[i] = i;")]
    settings, folder = start_run(tmp_path_factory.mktemp("ran"), cases, hosts=FLEET)
    for host in "ab":
        run_host(settings, folder, host)
    write_manifest(settings, folder)
    return settings, folder


@pytest.fixture
def unsigned(ran, tmp_path):
    settings, folder = ran
    shutil.copytree(folder.path, tmp_path / folder.id)
    return settings, replace(folder, results=tmp_path)


def edit(path, change):
    before = path.read_bytes()
    path.write_bytes(change(before))
    assert path.read_bytes() != before


def without_line(number):
    return lambda data: b"".join(
        line for index, line in enumerate(data.splitlines(True)) if index != number
    )


def test_hosts_come_back_in_one_bundle_with_their_probes(unsigned):
    sign(*unsigned)
    manifest = verified(unsigned[1].bundle).manifest
    assert sorted(s.host[:2] for s in manifest.sites if manifest.probe(s)) == ["a@", "b@"]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("host-a.sealed", lambda data: data.replace(b'"software"', b'"hardware"')),
        ("host-a.sealed", without_line(2)),
        ("host-a.sealed", lambda data: b"".join(data.splitlines(True)[:-1])),
        ("host-a.sealed", lambda data: b""),
        ("plans.sealed", lambda data: data.replace(b'"integer"', b'"control"')),
        ("plans.sealed", lambda data: data[:-9]),
        ("manifest.json", lambda data: data.replace(b'"software"', b'"hardware"')),
        ("blobs/" + case("good").plan.modules[0].sha256, lambda data: data + b"\n"),
    ],
    ids=["record", "dropped", "cut", "emptied", "pins", "plans-cut", "manifest", "wgsl"],
)
def test_a_file_that_was_edited_is_never_signed(unsigned, name, change):
    settings, folder = unsigned
    edit(folder.work / name, change)
    with pytest.raises(Refused, match=f"{name}: it was changed after its job wrote it"):
        sign(settings, folder)
    assert not folder.bundle.exists()


def test_one_hosts_results_cannot_stand_in_for_anothers(unsigned):
    settings, folder = unsigned
    shutil.copy(folder.journal("a"), folder.journal("b"))
    with pytest.raises(Refused, match="host-b"):
        write_manifest(settings, folder)


def test_another_runs_results_are_refused(unsigned, tmp_path):
    settings, folder = unsigned
    later = RunFolder.new(tmp_path)
    shutil.copytree(folder.work, later.work)
    with pytest.raises(Refused):
        write_manifest(settings, later)


def test_a_host_that_is_down_is_a_fail_and_the_other_is_kept(unsigned):
    settings, folder = unsigned
    folder.journal("b").unlink()
    salvage(settings, folder)
    records = adapter_records(verified(folder.bundle))
    assert [r.outcome for r in records if r.site.host.startswith("a@")] == ["pass", "fail"]
    assert [(r.outcome, r.reason) for r in records if r.site.host == "b"] == 2 * [
        ("fail", "the host is down: its job never started")
    ]


@pytest.mark.parametrize(("lines", "kept", "lost"), [(0, 0, 2), (2, 1, 1), (3, 2, 2)])
def test_a_host_that_dies_keeps_what_it_finished(unsigned, lines, kept, lost):
    settings, folder = unsigned
    partial = folder.journal("b").rename(folder.journal("b").with_suffix(".partial"))
    edit(partial, lambda data: b"".join(data.splitlines(True)[: lines + 1])[:-20])
    salvage(settings, folder)
    records = [r for r in adapter_records(verified(folder.bundle)) if r.site.host[0] == "b"]
    assert sum(record.output_sha256 is not None for record in records) == kept
    assert sum(r.reason == "the host's job died before it finished" for r in records) == lost


KILLED_WHILE_SIGNING = """
import os, pickle, signal, sys
from samebits.pipeline.sign import sign

def die(descriptor):
    os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
    os.kill(os.getpid(), signal.SIGKILL)

os.fsync = die
sign(*pickle.load(sys.stdin.buffer))
"""


def test_signing_that_is_killed_half_way_leaves_no_bundle(unsigned):
    _, folder = unsigned
    signing_key(None)
    ended = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_SIGNING], input=pickle.dumps(unsigned)
    )
    assert ended.returncode == -signal.SIGKILL
    assert list(folder.path.glob(".*.partial")) and not list(folder.path.rglob("*.zip"))


def test_a_bundle_is_never_overwritten(unsigned):
    unsigned[1].bundle.write_text("earlier")
    with pytest.raises(FileExistsError):
        sign(*unsigned)
    assert unsigned[1].bundle.read_text() == "earlier"
