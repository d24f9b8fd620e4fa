"""What steers `samebits run`: the profile that it is given, and nothing else of Snakemake's."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.pipeline.cases import adapter_records, verified
from tests.pipeline.commands import RUN, bundles, last_line, run


def profile(folder, text):
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(text)
    return folder


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """The profile of our own executor."""
    plugin = tmp_path / "plugins" / "snakemake_executor_plugin_bare"
    plugin.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("bare_executor.py"), plugin / "__init__.py")
    monkeypatch.setenv("PYTHONPATH", str(plugin.parent), prepend=os.pathsep)
    return profile(tmp_path / "bare", "executor: bare\njobs: 1\nseconds-between-status-checks: 1")


def test_a_profile_that_was_not_asked_for_is_ignored(project):
    for name in ("profiles/default", "default", "mine"):
        profile(project / name, "dry-run: true")
    out, _ = run(*RUN, cwd=project, SNAKEMAKE_PROFILE=project / "mine")
    assert verified(project / last_line(out)).exit_code == 0


@pytest.mark.parametrize("option", ["dry-run: true", "until: [plans]"])
def test_a_profile_that_stops_the_run_early_is_no_pass(project, option):
    mine = profile(project / "mine", f"cores: 1\n{option}")
    _, err = run(*RUN, "--profile", mine, code=2, cwd=project)
    assert "error: Snakemake stopped before the run's end" in err and not bundles(project)


def test_an_executor_may_pass_on_only_the_declared_variables(project, tmp_path, bare):
    project = project.rename(tmp_path / "it's $5 été")
    results = tmp_path / "results"
    profile(project / "profiles/default", "dry-run: true")
    with (project / "run.yaml").open("a") as config:
        config.write(f"hosts: [{{name: far}}]\nresults: {os.path.relpath(results, project)}\n")
    out, _ = run(*RUN, "--profile", bare, cwd=project)
    (record,) = adapter_records(verified(project / last_line(out)))
    assert record.outcome == "pass" and len(list(results.iterdir())) == 1


def test_host_timeout_cancels_a_job_and_sends_no_signal(project, fault, bare):
    with (project / "run.yaml").open("a") as config:
        config.write("hosts: [{name: queued}]\nhost_timeout: 2\n")
    fault("os.kill", "2", "os._exit(2)")  # What SIGINT does on Windows.
    out, err = run(*RUN, "--profile", bare, code=3, cwd=project)
    assert "(host_timeout)" in err and verified(project / last_line(out)).exit_code == 3
    assert "cancelled run_queued" in out


def test_a_run_leaves_no_origin_to_steer_the_next(project, cli, monkeypatch):
    monkeypatch.chdir(project)
    seen = []
    monkeypatch.setattr("snakemake.cli.main", lambda _: sys.exit(seen.extend(os.environ) or 1))
    code, _, err = cli("run", "--config", "run.yaml")
    assert code == 2 and "Snakemake could not run" in err
    assert "SAMEBITS_ORIGIN" in seen and "SAMEBITS_ORIGIN" not in os.environ
