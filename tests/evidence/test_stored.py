"""Bundles that were signed once, and that every later release must still verify."""

import json
import shutil
from pathlib import Path

from samebits.evidence.comparison import compare_bundles
from samebits.evidence.hardware import with_table
from samebits.evidence.keys import trusted_fingerprint
from samebits.evidence.verification import Policy, verify_bundle
from samebits.pins import Pins
from samebits.resources import ROOT

VERSION_1 = Path(__file__).parent / "fixtures" / "version-1"
PUBLISHED = sorted(path.parent for path in (ROOT / "results" / "published").glob("*/evidence.zip"))

# A divergence is worth publishing. A bundle that is off our pins, or at odds with itself, is not.
FINDINGS = {"fail", "compile-error", "exception", "not-passed"}


def test_version_1(cli, tmp_path, monkeypatch):
    """Its adapters are made up, so that it has every optional part. Never make it again."""
    monkeypatch.chdir(shutil.copytree(VERSION_1, tmp_path / "fixture"))
    options = "--key key.pub --tsa-root tsa-root.pem --pins fixture.pins.json --allow-exceptions"
    code, out, _ = cli("verify", "evidence.zip", *options.split(), "--json")
    verdict, stored = json.loads(out), json.loads(Path("verdict.json").read_bytes())
    kept = stored.keys() - {"headline", "notes"}
    assert (code, {key: verdict[key] for key in kept}) == (0, {key: stored[key] for key in kept})


def test_each_published_bundle_verifies_whole():
    pinned = Pins().published
    assert [folder.name for folder in PUBLISHED] == sorted(pinned) != []
    for folder in PUBLISHED:
        policy = Policy(frozenset({trusted_fingerprint(folder / "key.pub")}))
        verification = verify_bundle(folder / "evidence.zip", policy)
        assert [cause for cause in verification.causes if cause.code not in FINDINGS] == []
        assert verification.manifest_sha256 == pinned[folder.name].manifest_sha256
        editions = [suite.id for suite in verification.bundle.suites if suite.suite is None]
        assert editions == [pinned[folder.name].edition]


def test_the_readmes_table_is_that_of_the_published_bundles():
    policy = Policy(frozenset(trusted_fingerprint(folder / "key.pub") for folder in PUBLISHED))
    comparison = compare_bundles([folder / "evidence.zip" for folder in PUBLISHED], policy)
    readme = ROOT / "README.md"
    assert readme.read_bytes() == with_table(readme, comparison), "run `make hardware-table`"
