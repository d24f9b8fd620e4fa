"""The whole DAG under real Snakemake, with real faults."""

import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from samebits.gate.checking import PASSED
from samebits.pipeline import workflow
from samebits.pipeline.settings import load_settings
from samebits.resources import ROOT
from tests.pipeline.cases import adapter_records, verified
from tests.pipeline.commands import (
    RUN,
    SNAKEMAKE,
    bundles,
    copy_checkout,
    finish,
    last_line,
    run,
    start,
)

PIPELINE = [*SNAKEMAKE, "--snakefile", ROOT / "Snakefile", "--configfile", "run.yaml"]

DIE = "os.kill(os.getpid(), signal.SIGKILL)"


def test_the_gate_needs_no_driver_or_key_and_is_never_stale(tmp_path):
    clone = copy_checkout(tmp_path / "clone")  # The samebits that is installed is another one.
    (clone / "src" / "wgpu.py").write_text("raise SystemExit('the gate loaded a driver')")
    place = {"cwd": clone, "XDG_CONFIG_HOME": tmp_path / "config"}
    assert run(*SNAKEMAKE, "gate", **place)[0] == PASSED + "\n"

    source = clone / "wgsl" / "integer" / "philox_rounds.wgsl"
    source.write_text(source.read_text().replace("0x9E3779B9", "0x9E3779B8"))
    os.utime(source, (0, 0))
    out, err = run(*SNAKEMAKE, "gate", code=1, **place)
    assert not out and "wgsl/integer/philox_rounds.wgsl: it differs from its source pin" in err
    assert "K2: its WGSL, interpreted, differs from the reference" in err
    assert not (tmp_path / "config").exists()


def test_two_runs_at_once_each_sign_their_own_bundle(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))  # Both want a first key.
    runs = [
        start(*PIPELINE, cwd=project),
        start(*PIPELINE, "--config", "adapters=SwiftShader", cwd=project),
    ]
    paths = [project / last_line(finish(process)[0]) for process in runs]
    assert sorted(paths) == bundles(project)
    for path, name in zip(paths, ("lavapipe", "SwiftShader"), strict=True):
        (record,) = adapter_records(verified(path))
        assert record.outcome == "pass" and record.adapter.name.startswith(name)
        assert {p.name for p in path.parent.iterdir()} == {"evidence.zip", "report.html", "logs"}
        assert str(tmp_path / "config/samebits/key") in path.with_name("report.html").read_text()


def test_a_divergence_is_signed_and_exits_3(project, cli):
    suite = project / "suite.yaml"
    text = suite.read_text().replace("    wgsl:", "    contract: pinned\n    wgsl:")
    suite.write_text(text.replace("0x87B23F49", "0x87B23F48"))
    assert cli("pin", suite)[0] == 0
    before = set(project.iterdir())
    out, err = run(*RUN, "--results", "the results", code=3, cwd=project)
    assert "embedding crc32.wgsl" in err and "checksums:crc32 failed: its output differs" in err
    assert "FAIL" in out and "Not verified" in out
    verification = verified(project / last_line(out))
    assert verification.exit_code == 3
    (found,) = (record.first_difference for record in adapter_records(verification))
    assert (found.expected, found.observed, found.differing) == ("0x87b23f48", "0x87b23f49", 1)
    assert set(project.iterdir()) - before == {project / "the results"}
    assert len(list((project / "the results").iterdir())) == 1


def test_a_host_whose_job_is_killed_fails_and_the_other_is_kept(project, fault):
    with (project / "run.yaml").open("a") as config:
        config.write("hosts: [{name: first}, {name: second}]\n")
    fault("open", "host-first.partial", DIE)
    out, err = run(*RUN, code=3, cwd=project)
    records = adapter_records(verified(project / last_line(out)))
    assert {r.site.host.partition("@")[0]: r.outcome for r in records} == {
        "first": "fail",
        "second": "pass",
    }
    assert "no answer from first" in err


def test_a_signing_job_that_is_killed_leaves_no_bundle(project, fault):
    fault("os.link", "evidence.zip", DIE)
    out, err = run(*RUN, code=2, cwd=project)
    assert not out and not bundles(project)
    assert err.splitlines()[-1].startswith("error: a job was killed or crashed; see results/")


def test_a_manifest_edited_before_signing_is_refused(project, fault):
    edit = "open(os.path.dirname(path) + '/../work/manifest.json', 'a').write(' ')"
    fault("open", "sign.log", edit)
    out, err = run(*RUN, code=1, cwd=project)
    assert not out and not bundles(project)
    assert "manifest.json: it was changed after its job wrote it" in err


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_run_that_is_stopped_signs_nothing(project, fault, name):
    fault("open", "host-here.partial", f"os.killpg(0, signal.{name})")
    out, err = run(*RUN, code=128 + signal.SIGINT, cwd=project)
    assert not out and not bundles(project) and "Traceback" not in err


def test_a_second_interrupt_is_heeded_only_after_time_to_clean_up(monkeypatch):
    handlers, now = {}, 100
    monkeypatch.setattr(workflow, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    workflow.Run(load_settings({}), workflow.RunFolder.new(Path("results"))).watch(None)
    with pytest.raises(KeyboardInterrupt):
        handlers[signal.SIGINT]()
    handlers[signal.SIGINT]()
    handlers[signal.SIGTERM]()
    now += 60
    with pytest.raises(KeyboardInterrupt):
        handlers[signal.SIGINT]()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("adaptors=a", "the config: 'adaptors' is not a key here; did you mean 'adapters'?"),
        ("key=nonesuch", "nonesuch: cannot read the key"),
    ],
)
def test_snakemake_refuses_a_wrong_setting_before_any_adapter_runs(project, setting, message):
    out, err = run(*PIPELINE, "--config", setting, code=2, cwd=project)
    assert not out and f"error: {message}" in err
    assert not list(project.glob("results/*/logs/run-*"))
