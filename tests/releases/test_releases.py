"""Each release's bits and public names are today's. `tools/maintain.py release` keeps them here."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import typer

import samebits as sb
from samebits.cli import COMMANDS, gate, verify
from samebits.gate.checking import check_released
from samebits.pins import Pins
from samebits.runtime.memory import Memory
from tools import surface
from tools.surface import is_torchs

RELEASES = {p.stem: json.loads(p.read_bytes()) for p in Path(__file__).parent.glob("*.json")}
FIRST = RELEASES["0.1.0"]["surface"]


@pytest.fixture(scope="module")
def today():
    return surface.surface()


def test_the_index_keeps_each_releases_edition():
    assert RELEASES["0.1.0"]["edition"] == "526194a89bf1e014"
    assert Pins().releases == {version: kept["edition"] for version, kept in RELEASES.items()}


def test_each_released_output_is_still_pinned():
    checks = list(check_released(Pins()))
    assert len(checks) >= 95 and not any(checks)


def test_a_changed_bit_of_a_released_case_is_seen():
    pins = Pins()
    pin = pins.current.cases["exp-edges/soft"]
    changed = replace(pin, output=replace(pin.output, sha256="0" * 64))
    pins.editions["changed"] = replace(
        pins.current, cases={**pins.current.cases, "exp-edges/soft": changed}
    )
    pins._index["current"] = "changed"
    assert "exp-edges/soft: the release 0.1.0 pins other bits" in str(list(check_released(pins)))


@pytest.mark.parametrize("version", RELEASES)
def test_a_program_written_against_a_release_still_works(version, today):
    kept = {name: p for name, p in RELEASES[version]["surface"].items() if not is_torchs(name)}
    assert list(surface.breaks(kept, today)) == []


def test_a_release_would_keep_the_layers_the_session_and_the_verdict(today):
    kept = surface.public(today)
    assert {"samebits.nn.conv", "samebits.nn.gelu", "sb.verify().replayed"} < kept.keys()
    assert kept["samebits.onnx.InferenceSession.run"][0]["name"] == "output_names"
    assert "sb.verify().of_refusal" not in kept
    assert " at 0x" not in json.dumps(kept), "a default must read the same in every process"


def test_a_release_keeps_what_is_documented_and_no_internals(today):
    for kept in (FIRST, surface.public(today)):
        assert {"sb.device(adapter).trim", "sb.Array.__matmul__", "sb.Model.device"} < kept.keys()
        assert "sb.device(adapter).upload" not in kept and kept["sb.Array"] is None


def found(released, today, name):
    return "\n".join(surface.breaks({name: released[name]}, today))


@pytest.mark.parametrize(
    ("parameters", "fault"),
    [
        ("x, weight, *, eps=1e-5, order='tree'", ""),
        ("x, weight, *, order='tree', more=1, eps=1e-5", ""),
        ("x, weight=None, eps=1e-5, *rest, order='tree', **more", ""),
        ("x, gain, *, eps=1e-5, order='tree'", "weight is gone"),
        ("weight, x, *, eps=1e-5, order='tree'", "x is gone"),
        ("x, /, weight, *, eps=1e-5, order='tree'", "x is gone"),
        ("x, *, weight, eps=1e-5, order='tree'", "weight is gone"),
        ("x, weight, *, eps=1e-5, **order", "order is gone"),
        ("x, weight, *, eps=1e-6, order='tree'", "the default of eps was 1e-05"),
        ("x, weight, *, eps, order='tree'", "the default of eps was 1e-05"),
        ("x, weight, bias, *, eps=1e-5, order='tree'", "bias is new, and required"),
        ("x, weight, *, axis, eps=1e-5, order='tree'", "axis is new, and required"),
    ],
)
def test_a_function_may_only_come_to_take_more(parameters, fault):
    today = {"sb.rmsnorm": list(surface._parameters(eval(f"lambda {parameters}: None")))}
    said = found(FIRST, today, "sb.rmsnorm")
    assert fault in said and bool(said) == bool(fault)


def test_each_kind_of_break_is_seen_in_the_real_package(monkeypatch, tmp_path):
    def now_needs(level: int = typer.Option()): ...

    def now_takes_less(key: str = "mine", replay: int = 0): ...

    monkeypatch.setattr(sb, "__all__", [name for name in sb.__all__ if name != "rope"])
    monkeypatch.setattr(Memory, "peak", property(lambda _: lambda: 0, lambda *_: None), False)
    monkeypatch.setattr(sb.Model, "logits", lambda self, ids: None)
    monkeypatch.delattr(sb.Array, "__rmatmul__")
    monkeypatch.delitem(COMMANDS, "oracle")
    monkeypatch.setattr(gate, "command", now_needs)
    monkeypatch.setattr(verify, "command", now_takes_less)
    for file, old, new in [
        ("config/config.yaml", "browser: true", "browser: false"),
        ("schemas/config.schema.json", '"tsa_url"', '"tsa"'),
    ]:
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text((surface.ROOT / file).read_text().replace(old, new))
    monkeypatch.setattr(surface, "ROOT", tmp_path)
    said = "\n".join(surface.breaks(FIRST, surface.surface()))
    for fault in [
        "sb.rope: it is gone",
        "memory().peak: it is now called",
        "sb.Array.__rmatmul__: it is gone",
        "sb.Model.logits: tokens is gone",
        "samebits oracle check: it is gone",
        "samebits gate: --level is new, and required",
        "samebits verify: --json is gone",
        "samebits verify: the default of --key was None",
        "samebits verify: --key no longer takes many",
        "samebits verify: --replay no longer takes nothing",
        "config.yaml: the default of browser was True",
        "config.yaml: tsa_url is gone",
    ]:
        assert fault in said
