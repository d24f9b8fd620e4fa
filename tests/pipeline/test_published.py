"""What ran on real hardware runs again here."""

import json

from samebits.pins import Pins
from samebits.resources import ROOT


def test_the_plans_of_each_published_edition_replay_on_lavapipe(cli):
    names = {entry.edition: name for name, entry in Pins().published.items()}
    assert names
    for folder in (ROOT / "results" / "published" / name for name in names.values()):
        replay = "--replay", "--adapter", "lavapipe", "--json"
        _, out, _ = cli("verify", folder / "evidence.zip", "--key", folder / "key.pub", *replay)
        verdict = json.loads(out)
        assert "replay" not in [cause["code"] for cause in verdict["causes"]]
        (lavapipe,) = verdict["replay"]
        assert lavapipe["outcomes"]["K4"] == lavapipe["outcomes"]["transformer/soft"] == "pass"
