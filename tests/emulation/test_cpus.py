"""The reference as an emulated substrate. `make test-cpus` starts the real guests.

The other tests use a stand-in guest: this machine's Python, through the same script and protocol.
"""

import platform
import sys
from dataclasses import replace

import pytest

from samebits.cases.builtin import builtin_cases
from samebits.errors import DeviceError, InputError
from samebits.gate.checking import run_gate
from samebits.pins import OutputPin
from samebits.pipeline import cpus
from samebits.pipeline.cpus import emulated_records
from samebits.pipeline.emulation import CPUS
from samebits.pipeline.emulation.guests import GUESTS, Guest, prepare
from tests.pipeline.cases import case, pin

HERE = platform.machine()


@pytest.mark.emulated
@pytest.mark.parametrize("cpu", CPUS)
def test_every_builtin_case_gives_its_pin_on_the_real_guest(cpu):
    suite = run_gate(print)
    records = emulated_records(cpu, suite.cases, suite.pins.cases)
    wanted = {c.name: "observed" if c.contract == "control" else "pass" for c in suite.cases}
    assert {record.kernel: record.outcome for record in records} == wanted
    assert {record.site.adapter.architecture for record in records} == {cpu}


@pytest.fixture
def guest(tmp_path, monkeypatch):
    """Registers a guest that runs `before` each time that it is given cases."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def guest(name=HERE, before="pass", **changes):
        code = (
            f"import runpy, sys, time\nif sys.argv[3] != '[]': {before}\n"
            "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
        )
        made = Guest("stand-in", (sys.executable, "python3"), print, lambda _: ["-c", code])
        monkeypatch.setitem(GUESTS, name, replace(made, **changes))
        return name

    return guest


@pytest.fixture(scope="module")
def work():
    cases = [c for c in builtin_cases() if c.name in ("K1", "K1-flag", "matmul/soft")] + [case()]
    return cases, {c.name: pin(c) for c in cases}


def test_outcomes_come_from_the_guests_bytes_and_are_labelled_emulated(guest, work):
    cases, pins = work
    other = OutputPin.of(cases[0].reference().result)
    pins = pins | {"matmul/soft": replace(pins["matmul/soft"], output=other)}
    records = emulated_records(guest(), cases, pins)
    assert [record.outcome for record in records] == ["pass", "pass", "fail", "skip"]
    assert {record.site.adapter.substrate for record in records} == {"emulated"}


@pytest.mark.parametrize(
    ("before", "said"), [("sys.exit('out of memory')", "out of memory"), ("time.sleep(60)", "2 s")]
)
def test_a_guest_that_dies_or_hangs_fails_its_cases(guest, work, monkeypatch, before, said):
    monkeypatch.setattr(cpus, "EMULATION_SECONDS", 2)
    *builtin, users = emulated_records(guest(before=before), *work)
    assert all(record.outcome == "fail" and said in record.reason for record in builtin)
    assert users.outcome != "pass"


def test_a_guest_that_is_really_another_cpu_is_refused(guest, work):
    with pytest.raises(DeviceError, match=f"runs on {HERE}, not on wasm32"):
        emulated_records(guest("wasm32"), *work)


def test_what_cannot_be_run_is_said(guest, work):
    cases, pins = work
    with pytest.raises(InputError, match="add the suite `builtin`"):
        emulated_records(guest(), cases[-1:], pins)
    with pytest.raises(InputError, match="choose aarch64 or wasm32"):
        emulated_records("vax", cases, pins)
    with pytest.raises(InputError, match="needs no-such-emulator: install Debian's its-package"):
        emulated_records(guest(program=("no-such-emulator", "its-package")), cases, pins)


def test_a_guest_is_fetched_whole_or_not_at_all_and_only_once(guest, tmp_path):
    def broken(folder):
        (folder / "half").touch()
        raise InputError("the connection dropped")

    with pytest.raises(InputError, match="dropped"):
        prepare(guest(fetch=broken))
    assert list((tmp_path / "samebits").iterdir()) == []
    folder = prepare(guest(fetch=lambda folder: (folder / "whole").touch()))
    assert prepare(guest(fetch=broken)) == folder and (folder / "whole").exists()
