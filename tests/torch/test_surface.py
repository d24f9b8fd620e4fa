"""Each release's public names of `samebits.torch` are today's. tests/releases has the others."""

import json

from samebits.resources import ROOT
from tools import surface


def test_a_script_written_against_a_release_still_works():
    today = surface.torch_surface()
    assert {"samebits.torch.use", "samebits.torch.Log.step"} < today.keys()
    for file in (ROOT / "tests" / "releases").glob("*.json"):
        released = json.loads(file.read_bytes())["surface"]
        kept = {name: p for name, p in released.items() if surface.is_torchs(name)}
        assert list(surface.breaks(kept, today)) == []
