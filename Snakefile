"""From pins to a signed bundle. docs/running.md describes a run; config/config.yaml sets it up."""

import os
import sys

# A checkout checks and runs itself, never a copy of samebits that was installed from it earlier.
if os.path.isdir(source := os.path.join(workflow.basedir, "src")):
    sys.path.insert(0, source)
    paths = filter(None, [source, os.getenv("PYTHONPATH")])
    os.environ.update(PYTHONPATH=os.pathsep.join(paths))

from samebits.pipeline.workflow import Run

run = Run.start(config, is_main=workflow.is_main_process)
folder, hosts = run.folder, run.settings.hosts


# An executor may pass on no other variable to a host's job.
envvars:
    *run.variables,


# Only the hosts' jobs go to an executor, so the key never leaves this machine.
localrules:
    gate,
    plans,
    manifest,
    sign,


rule gate:
    """Check the pins, references and WGSL on the CPU. It has no output, so it is never stale."""
    log:
        folder.results / "gate.log",
    script:
        "workflow/scripts/gate.py"


rule plans:
    """Check the key, pass the gate or check the user's suites, and write down their plans."""
    output:
        folder.plans,
    log:
        folder.logs / "plans.log",
    script:
        "workflow/scripts/plans.py"


for host in hosts:

    rule:
        """Find the host's adapters, and run every plan on each in a subprocess of its own."""
        name:
            f"run_{host.name}"
        input:
            folder.plans,
        output:
            folder.journal(host.name),
        log:
            folder.logs / f"run-{host.name}.log",
        resources:
            **host.resources,
        params:
            host=host.name,
        script:
            "workflow/scripts/run.py"


rule manifest:
    """Gather every host's records into the canonical manifest, and check it against its schema."""
    input:
        [folder.journal(host.name) for host in hosts],
    output:
        folder.manifest,
    log:
        folder.logs / "manifest.log",
    script:
        "workflow/scripts/manifest.py"


rule sign:
    """Hash everything again, and sign the bundle."""
    default_target: True
    input:
        folder.manifest,
    output:
        folder.bundle,
    log:
        folder.logs / "sign.log",
    script:
        "workflow/scripts/sign.py"


onstart:
    run.watch(workflow)


onsuccess:
    run.succeeded()


onerror:
    run.failed(workflow)
