"""Replays a training log, a stretch in each job, and signs what they find: `samebits run LOG`."""

from samebits.pipeline import stretches
from samebits.pipeline.workflow import Run

run = Run.start(config, is_main=workflow.is_main_process)
folder = run.folder


# An executor may pass on no other variable to a host's job.
envvars:
    *run.variables,


# Only the stretches go to an executor, so the key never leaves this machine.
localrules:
    plan,
    sign,


wildcard_constraints:
    stretch=r"\d+",


checkpoint plan:
    """Check the chain and the graphs, and write down the stretches."""
    output:
        folder.plans,
    log:
        folder.logs / "plan.log",
    script:
        "scripts/log_plan.py"


for host in run.settings.hosts:

    rule:
        """Check one stretch's checkpoints and batches, and replay it in a subprocess."""
        name:
            f"replay_{host.name}"
        input:
            folder.plans,
        output:
            folder.journal(host.name + "-{stretch}"),
        log:
            folder.logs / ("replay-" + host.name + "-{stretch}.log"),
        resources:
            **host.resources,
        params:
            host=host.name,
        script:
            "scripts/log_replay.py"


def journals(wildcards):
    checkpoints.plan.get()
    return [folder.journal(name) for name in stretches.jobs(run.settings, folder)]


rule sign:
    """Gather what each job found, and sign the bundle."""
    default_target: True
    input:
        journals,
    output:
        folder.bundle,
    log:
        folder.logs / "sign.log",
    script:
        "scripts/log_sign.py"


onstart:
    run.watch(workflow)


onsuccess:
    run.succeeded()


onerror:
    run.failed(workflow)
