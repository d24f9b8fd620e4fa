"""The probe, on the software adapters and on one of them made to misbehave."""

import json
import re

import pytest

from samebits.pipeline.probe import probe
from tests.pipeline.cases import Rewriting


def test_the_pin_that_the_kernels_use_holds_on_every_adapter(runner):
    seen = probe(runner)
    assert seen.ladder["registers"] == seen.ladder["workgroup"] == 0
    assert not seen.fuses
    assert max(seen.ulps["sqrt"], seen.ulps["divide"]) <= 3 and seen.ulps["exp"] < 64


def test_mesa_sees_through_the_storage_pin(lavapipe):
    seen = probe(lavapipe)
    assert seen.reassociates and seen.ladder["storage"] > seen.samples // 5


def test_swiftshader_flushes_subnormals_and_keeps_the_storage_pin(swiftshader):
    seen = probe(swiftshader)
    assert seen.flushes_inputs and seen.flushes_results and seen.ladder["storage"] == 0


def test_fusion_is_seen(swiftshader):
    # The rounding error of x * y, by Dekker's splitting: what a fused x * y + z would give here.
    high = "bitcast<f32>(bitcast<u32>(v.{}) & 0xFFFFF000u)".format
    x, y = high("x"), high("y")
    error = f"({x} * {y} + v.z) + {x} * (v.y - {y}) + (v.x - {x}) * v.y"
    assert probe(Rewriting(swiftshader, "v.x * v.y + v.z", error)).fuses


@pytest.mark.parametrize(("name", "call"), [("sqrt", "sqrt(v.z)"), ("divide", "v.w / v.z")])
def test_a_built_in_that_strays_is_measured(swiftshader, name, call):
    astray = Rewriting(swiftshader, call, f"bitcast<f32>(bitcast<u32>({call}) + 7u)")
    assert probe(astray).ulps[name] == probe(swiftshader).ulps[name] + 7


def test_adapters_lists_the_software_adapters(cli):
    code, out, _ = cli("adapters", "--json", "--no-browser")
    names = {re.match(r"\w+", adapter["name"])[0] for adapter in json.loads(out)}
    assert code == 0 and names >= {"lavapipe", "SwiftShader", "llvmpipe"}


def test_adapters_shows_the_probe(cli, monkeypatch, lavapipe):
    monkeypatch.setattr("samebits.cli.adapters.list_adapters", lambda **_: [lavapipe.adapter])
    code, out, _ = cli("adapters", "--probe")
    assert code == 0 and f"key: {lavapipe.adapter.key}" in out
    assert "registers holds" in out and "storage FAILS" in out


def test_each_adapter_rounds_to_nearest_even(runner):
    seen = probe(runner)
    assert seen.ulps["add"] == seen.ulps["multiply"] == 0


def test_ties_that_go_away_from_zero_are_seen(swiftshader):
    # Each sum is of two values in [1, 2), so it is a tie just where their last bits differ.
    away = "v.x + bitcast<f32>(bitcast<u32>(v.y) + ((bitcast<u32>(v.x) ^ bitcast<u32>(v.y)) & 1u))"
    seen = probe(Rewriting(swiftshader, "vec4f(v.x + v.y,", f"vec4f({away},"))
    assert (seen.ulps["add"], seen.ulps["multiply"]) == (1, 0)
