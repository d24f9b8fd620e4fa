"""In a run, the compiled CPU is checked like an adapter, and counts for as little as NumPy."""

from dataclasses import replace

import pytest

from samebits.cases.builtin import builtin_cases
from samebits.errors import DeviceError
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.pins import Pins, SuitePins
from samebits.pipeline.cpus import compiled_records, reference_records
from samebits.pipeline.host import run_host
from samebits.pipeline.workload import Workload
from samebits.plan import Result
from tests.pipeline.cases import case, finish_run, pin, start_run


def test_it_gives_every_built_in_pin():
    cases = [each for each in builtin_cases() if each.contract != "control"]
    cases = list({each.row: each for each in cases}.values())
    records = compiled_records(cases, Pins().current.cases)
    assert [record.outcome for record in records] == ["pass"] * len(cases)
    assert {(r.adapter.name, r.adapter.substrate) for r in records} == {
        ("compiled [CPU]", "reference")
    }


def test_a_suite_of_plain_wgsl_has_no_record_of_it():
    assert compiled_records([case()], {case().name: pin(case())}) == []


def refusing(_):
    raise DeviceError("its kernel gives wrong bits")


@pytest.mark.parametrize("evaluate", [lambda _: Result((bytes(256),), 64), refusing])
def test_wrong_bits_are_a_failure(evaluate):
    wrong = replace(case(), evaluate=evaluate)
    assert [r.outcome for r in compiled_records([wrong], {wrong.name: pin(wrong)})] == ["fail"]


def test_two_cpus_are_no_agreement_and_meet_no_requirement(tmp_path, cli):
    """The one adapter skips the case, so only the CPUs give its bytes."""
    only = replace(case(features=("subgroups-32",)), evaluate=lambda _: case().reference().result)
    settings, folder = start_run(tmp_path, [only])
    pins = SuitePins("tiny", {only.name: pin(only)})
    records = [*reference_records([only], pins.cases), *compiled_records([only], pins.cases)]
    assert [record.outcome for record in records] == ["pass", "pass"]
    Workload((only,), (pins,), {}, Manifest(tuple(records))).save(folder)
    run_host(settings, folder, settings.hosts[0].name)
    finish_run(settings, folder)
    key = fingerprint(signing_key(None).public_key())
    code, out, _ = cli("verify", folder.bundle, "--key", key, "--require", "compiled")
    assert code == 3 and "compiled [CPU]" in out
    assert "no case passed on a hardware or software adapter" in out
    assert "--require compiled: no hardware or software adapter is so named" in out
