"""Tiny cases, and a run of them through the jobs' own functions, without Snakemake's start-up."""

from dataclasses import replace

import numpy as np

from samebits.cases.case import Answer, Case
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.evidence.verify.verification import Policy, verify_bundle
from samebits.pins import CasePin, OutputPin, SuitePins
from samebits.pipeline.cpus import reference_records
from samebits.pipeline.folder import RunFolder
from samebits.pipeline.settings import load_settings
from samebits.pipeline.sign import sign, write_manifest
from samebits.pipeline.workload import Workload
from samebits.plan import Binding, Buffer, Dispatch, Module, Output, Plan, Result

SQUARES = np.arange(64, dtype="<u4") ** 2


def kernel(body):
    return f"""
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {{
  {body}
}}
"""


def case(name="squares", body="out[i] = i * i;", contract="integer", **changes):
    """A case whose reference gives the first 64 squares, whatever its `body` does."""
    binding = Binding(0, 0, "out", 0, 256, "storage")
    plan = Plan(
        (Module(f"{name}.wgsl", kernel(body)),),
        (Buffer("out", 256),),
        (Dispatch(f"{name}.wgsl", "main", (1, 1, 1), (64, 1, 1), (binding,)),),
        (Output("out", "out", "u32", (64,)),),
    )
    answer = Answer(Result((SQUARES.tobytes(),), 64))
    return Case(f"tiny:{name}", name, contract, replace(plan, **changes), lambda: answer)


def pin(case):
    output = None if case.contract == "control" else OutputPin.of(case.reference().result)
    return CasePin(case.contract, case.plan.sha256, output)


class Rewriting:
    """An adapter whose compiler rewrites the source first."""

    def __init__(self, runner, old, new):
        self.runner, self.old, self.new = runner, old, new

    def run(self, plan, read):
        modules = [replace(m, source=m.source.replace(self.old, self.new)) for m in plan.modules]
        return self.runner.run(replace(plan, modules=tuple(modules)), read)


def start_run(tmp_path, cases, exceptions=None, **config):
    """The settings and folder of a run whose first job is done."""
    config = {"results": str(tmp_path), "adapters": ["lavapipe"], "browser": False} | config
    settings = load_settings(config)
    folder = RunFolder.new(settings.results)
    pins = SuitePins("tiny", {case.name: pin(case) for case in cases})
    start = Manifest(tuple(reference_records(cases, pins.cases)))
    Workload(tuple(cases), (pins,), exceptions or {}, start).save(folder)
    return settings, folder


def finish_run(settings, folder):
    write_manifest(settings, folder)
    sign(settings, folder)
    return verified(folder.bundle)


def verified(bundle):
    return verify_bundle(bundle, Policy(frozenset({fingerprint(signing_key(None).public_key())})))


def adapter_records(verification):
    return [r for r in verification.manifest.records if not r.site.is_reference]
