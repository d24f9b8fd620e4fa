"""verify.html and `samebits verify` give one verdict on each bundle of the corpus."""

import base64
import json
import os
import random
from copy import deepcopy
from dataclasses import replace

import pytest

from samebits.evidence.format.causes import Rejected
from samebits.evidence.render.summary import rejection_document, summary_document
from samebits.evidence.verify.verification import verify_bundle
from samebits.lab.site import verifier_page
from tests.evidence.corpus import PROBE, SAMPLES, before_signing, edited, excused, oracle
from tests.evidence.runs import BUILT_IN, EDITIONS, GPU, USER

_ODD = (None, True, -1, 0.5, 1e21, 2**32, "", "__proto__", "x" * 1025, [], {}, {"constructor": 1})

# Fills in the whole form in one call, since a call for each field takes five times as long.
_SUBMIT = """async ({ bundle, pins, key, require, allow }) => {
  const $ = (id) => document.getElementById(id);
  const give = (id, contents) => {
    const chosen = new DataTransfer();
    for (const data of contents) chosen.items.add(new File([Uint8Array.fromBase64(data)], "a.zip"));
    $(id).files = chosen.files;
  };
  [$("key").value, $("require").value] = [key, require];
  [$("allow").checked, $("replay").checked] = [allow, false];
  give("pins", pins);
  give("bundle", [bundle]);
  $("bundle").dispatchEvent(new Event("change"));
  for (const end = Date.now() + 20000; !document.querySelector("#verdict:not(.busy)"); ) {
    if (Date.now() > end) throw new Error("there is no verdict");
    await new Promise((resume) => setTimeout(resume, 5));
  }
  const card = $("verdict");
  return [card.className, card.firstChild.textContent, $("json")?.textContent ?? card.textContent];
}"""


@pytest.fixture(scope="module")
def verifier(tab, tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "verify.html"
    path.write_bytes(verifier_page(EDITIONS.values()))
    return path.as_uri()


@pytest.fixture
def both(page, verifier, tmp_path):
    """The verdicts of Python and of the page on a bundle, under a sample's policy."""

    def judge(data, sample, encoding="utf-8"):
        (path := tmp_path / "evidence.zip").write_bytes(data)
        try:
            ours = summary_document(verify_bundle(path, sample.policy))
        except Rejected as error:
            ours = rejection_document(error)
        if page.url != verifier:
            page.goto(verifier)
        form = {
            "bundle": base64.b64encode(data).decode(),
            "pins": [
                base64.b64encode(json.dumps(suite.document()).encode(encoding)).decode()
                for suite in sample.pins
            ],
            "key": "\n".join(sample.keys),
            "require": "\n".join(sample.require),
            "allow": sample.allow_exceptions,
        }
        classes, headline, text = page.evaluate(_SUBMIT, form)
        assert text.startswith("{"), text
        theirs = json.loads(text)
        looks_good = bool({"good", "partial"} & set(classes.split()))
        assert looks_good == ("Verified" in headline) == (theirs["exitCode"] == 0)
        return ours, theirs

    return judge


@pytest.mark.parametrize("name", SAMPLES)
def test_verdict(name, both):
    sample = SAMPLES[name]
    ours, theirs = both(sample.build(), sample)
    assert theirs["exitCode"] == ours["exitCode"] == sample.exit_code
    if sample.exit_code in (0, 3):
        assert theirs == ours
    else:  # A refusal may quote a library, and the two do not have the same ones.
        ((cause,), (expected,)) = theirs["causes"], ours["causes"]
        assert cause["code"] == expected["code"]
        assert sample.says in cause["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pins_file_may_be_saved_on_windows(encoding, both):
    sample = SAMPLES["user's suite, with --pins"]
    ours, theirs = both(sample.build(), sample, encoding)
    assert theirs == ours


def test_a_flipped_bit_anywhere_in_the_zip_gets_one_verdict(both):
    """Every byte of one member's two headers, and of the last record. Some of them are idle."""
    sample = SAMPLES["good"]
    data = sample.build()
    entry = data.index(b"PK\1\2")
    codes = []
    for at in [*range(32), *range(entry, entry + 48), *range(len(data) - 22, len(data))]:
        flipped = bytearray(data)
        flipped[at] ^= 1 << (at * 3 % 8)
        ours, theirs = both(bytes(flipped), sample)
        assert (theirs["exitCode"] == 0) == (ours["exitCode"] == 0), (at, ours, theirs)
        codes.append(ours["exitCode"])
    assert set(codes) == {0, 1, 2}


def _places(value):
    """Each (container, key) in a document."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def _mutate(document, draw):
    """Removes a value, or puts in its place a like one from elsewhere, or one of another kind."""
    places = list(_places(document))
    holder, key = draw.choice(places)
    like = [other[name] for other, name in places if type(other[name]) is type(holder[key])]
    if draw.random() < 0.15:
        del holder[key]
    else:
        holder[key] = deepcopy(draw.choice(like if draw.random() < 0.8 else _ODD))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SAMEBITS_FUZZ", 1))))
def test_signed_documents_that_are_edited_at_random_get_one_verdict(seed, both):
    draw = random.Random(seed)
    extras = {"probes": {GPU: PROBE}} | oracle().extras
    run = excused(suites={None: BUILT_IN, "mine": USER}, extras=extras)
    sample = replace(SAMPLES["good"], allow_exceptions=True)
    exits = set()
    for _ in range(40):
        name = draw.choice(["manifest.json"] * 4 + ["pins.json", "exceptions.json"])
        ours, theirs = both(before_signing(name, edited(lambda d: _mutate(d, draw)), run)(), sample)
        if ours["exitCode"] in (0, 3):
            assert theirs == ours
        assert [c["code"] for c in theirs["causes"]] == [c["code"] for c in ours["causes"]]
        exits.add(ours["exitCode"])
    assert exits >= {0, 1, 3}
