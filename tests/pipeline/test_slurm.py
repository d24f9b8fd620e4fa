"""A fleet, through a real Slurm."""

import pytest
import yaml

from samebits.resources import ROOT
from tests.pipeline.cases import adapter_records, verified
from tests.pipeline.commands import SAMEBITS, last_line, run

pytestmark = pytest.mark.slurm

# Cancels the job of the host `dying` once it has found its adapters, as it starts a runner.
CANCEL = """
import os, subprocess, sys, time

seen = []

def hook(event, arguments):
    if event == "open" and str(arguments[0]).endswith("host-dying.partial"):
        seen.append(event)
    elif event == "subprocess.Popen" and seen:
        seen.append(event)
        if len(seen) == 3:
            subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]])
            time.sleep(60)

sys.addaudithook(hook)
"""

DOWN = ("fail", "the host is down: its job never started")


def outcomes(project, partitions, host_timeout=200):
    """Runs the project on a host for each partition, and checks that no job outlives the run."""
    hosts = [
        {"name": name, "resources": {"slurm_partition": partition, "cpus_per_task": 1}}
        for name, partition in partitions.items()
    ]
    results = str(project.parent / "results")
    with (project / "run.yaml").open("a") as file:
        yaml.safe_dump({"hosts": hosts, "host_timeout": host_timeout, "results": results}, file)
    command = *SAMEBITS, "run", "--config", "run.yaml", "--profile", "slurm"
    then_queue = "sh", "-c", '"$@"; code=$?; squeue --noheader --states=PD,R; exit $code', "sh"
    out, err = run(ROOT / "tools" / "with-slurm", *then_queue, *command, code=3, cwd=project)
    records = adapter_records(verified(last_line(out)))
    return {r.site.host: (r.outcome, r.reason) for r in records}, err


def test_hosts_that_die_or_are_refused_fail_and_the_other_is_kept(project, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(CANCEL)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    found, err = outcomes(project, {"alive": "up", "dying": "up", "mistyped": "nonesuch"})
    assert found == {
        "alive@localhost": ("pass", None),
        "dying@localhost": ("fail", "the host's job died before it finished"),
        "mistyped": DOWN,
    }
    assert "invalid partition specified: nonesuch" in err


def test_a_host_that_never_leaves_the_queue_is_given_up(project):
    found, err = outcomes(project, {"down": "down"}, host_timeout=4)
    assert found == {"down": DOWN} and "the hosts have had 4 s" in err
