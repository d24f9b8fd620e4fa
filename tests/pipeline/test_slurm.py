"""A fleet, through a real Slurm."""

import pytest
import yaml

from samebits.resources import ROOT
from tests.pipeline.cases import adapter_records, verified
from tests.pipeline.commands import SAMEBITS, last_line, run

# The job of the host `dying` is cancelled as it is about to store its first output.
CANCEL = """
import os, subprocess, sys, time

host = None

def hook(event, arguments):
    global host
    if event == "open" and str(arguments[0]).endswith(".partial"):
        if host == "host-dying.partial":
            subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]])
            time.sleep(60)
        host = host or os.path.basename(arguments[0])

sys.addaudithook(hook)
"""


@pytest.mark.slurm
def test_hosts_that_are_down_or_die_fail_and_the_other_is_kept(project, tmp_path):
    soon = {"runtime": 1, "slurm_extra": "'--deadline=now+65seconds'"}
    hosts = [
        {"name": "alive", "resources": {"slurm_partition": "up", "cpus_per_task": 1}},
        {"name": "dying", "resources": {"slurm_partition": "up", "cpus_per_task": 1}},
        {"name": "down", "resources": {"slurm_partition": "down", **soon}},
    ]
    with (project / "run.yaml").open("a") as config:
        yaml.safe_dump({"hosts": hosts, "results": str(tmp_path / "results")}, config)
    (tmp_path / "sitecustomize.py").write_text(CANCEL)
    command = *SAMEBITS, "run", "--config", "run.yaml", "--profile", "slurm"
    out, _ = run(ROOT / "tools" / "with-slurm", *command, code=3, cwd=project, PYTHONPATH=tmp_path)
    records = adapter_records(verified(last_line(out)))
    assert {r.site.host: (r.outcome, r.reason) for r in records} == {
        "alive@localhost": ("pass", None),
        "dying@localhost": ("fail", "the host's job died before it finished"),
        "down": ("fail", "the host is down: its job never started"),
    }
