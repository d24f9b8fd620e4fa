"""What ran on real hardware runs again here."""

import json

import pytest

from samebits.resources import ROOT


@pytest.mark.parametrize(
    "name",
    ["tests/releases/0.1.0", pytest.param("results/published/nvidia-h100", marks=pytest.mark.long)],
)
def test_the_plans_of_a_gpus_bundle_replay_on_lavapipe(cli, name):
    folder = ROOT / name
    replay = "--replay", "--adapter", "lavapipe", "--json"
    _, out, _ = cli("verify", folder / "evidence.zip", "--key", folder / "key.pub", *replay)
    verdict = json.loads(out)
    assert "replay" not in [cause["code"] for cause in verdict["causes"]]
    (lavapipe,) = verdict["replay"]
    assert lavapipe["outcomes"]["K4"] == lavapipe["outcomes"]["transformer/soft"] == "pass"
