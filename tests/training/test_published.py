"""The run that was trained on an NVIDIA GPU gives the same bits on this CPU."""

import pytest

import samebits as sb
from samebits.resources import ROOT

LOG = ROOT / "results" / "published" / "logs" / "sorter"


def verified(**options):
    return sb.verify(LOG, key=LOG.with_suffix(".pub"), adapter="cpu", **options)


def test_its_start_replays_and_the_readme_has_its_digest():
    found = verified(steps="0:4")
    assert found.document["replay"]["steps"] == [[0, 4]] and "made on        NVIDIA" in found.text
    assert (
        found.document["seeded"] and found.document["finished"] and found.document["steps"] == 1000
    )
    assert found.document["digest"] in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.long
def test_all_of_it_replays():
    assert verified(replay=True).replayed
