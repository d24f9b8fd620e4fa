"""Bundles that were signed once, and that every later release must still verify."""

import json
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

from samebits.evidence.compare.comparison import compare_bundles
from samebits.evidence.format.bundle import blob_member, plan_member
from samebits.evidence.format.documents import canonical
from samebits.evidence.render.hardware import with_table
from samebits.evidence.signing.keys import trusted_fingerprint
from samebits.evidence.signing.sign import sign_members, zip_members
from samebits.evidence.verify.verification import Policy, verify_bundle
from samebits.pins import Pins, SuitePins
from samebits.pipeline.replay import replay
from samebits.plan import Buffer
from samebits.resources import ROOT
from tests.evidence.runs import KEY, SIGNER

VERSION_1 = Path(__file__).parent / "fixtures" / "version-1"
RELEASED = ROOT / "tests" / "releases" / "0.1.0"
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


@cache
def verified(folder):
    policy = Policy(frozenset({trusted_fingerprint(folder / "key.pub")}))
    return verify_bundle(folder / "evidence.zip", policy)


def test_each_published_bundle_verifies_whole():
    pinned = Pins().published
    assert [folder.name for folder in PUBLISHED] == sorted(pinned) != []
    for folder in PUBLISHED:
        verification = verified(folder)
        assert [cause for cause in verification.causes if cause.code not in FINDINGS] == []
        assert verification.manifest_sha256 == pinned[folder.name].manifest_sha256
        editions = [suite.id for suite in verification.bundle.suites if suite.suite is None]
        assert editions == [pinned[folder.name].edition]


def test_the_bundle_published_with_0_1_0_verifies_whole():
    verification = verified(RELEASED)
    assert not verification.causes and len(verification.bundle.manifest.records) == 565


def test_published_plans_replay_on_lavapipe():
    """A few of them: all would take as long as a run."""
    bundle = max(map(verified, PUBLISHED), key=lambda each: each.has_hardware).bundle
    few = {name: bundle.pins[name] for name in ("K1", "K2", "K3", "transformer/pinned")}
    records = replay(replace(bundle, suites=(SuitePins(None, few),)), adapter="lavapipe")
    assert {record.kernel: record.outcome for record in records} == dict.fromkeys(few, "pass")


def test_our_own_pins_refuse_a_real_bundle_whose_plan_copies_the_answer(cli, save):
    bundle = verified(PUBLISHED[0]).bundle
    plan, pin = bundle.plan("K1"), bundle.pins["K1"]
    answer = Buffer("answer", plan.outputs[0].size, bundle.files[blob_member(pin.output.sha256)])
    outputs = (replace(plan.outputs[0], buffer="answer", offset=0),)
    forged = replace(plan, buffers=(*plan.buffers, answer), outputs=outputs)

    members = {
        name: data.replace(plan.sha256.encode(), forged.sha256.encode())
        for name, data in bundle.members().items()
    }
    members[plan_member(forged.sha256)] = canonical(forged.document())
    path = save(zip_members(sign_members(members, KEY)))
    code, out, _ = cli("verify", path, "--key", SIGNER, "--json")
    (cause,) = (cause for cause in json.loads(out)["causes"] if cause["code"] not in FINDINGS)
    assert (code, cause["code"], "differ in K1)" in cause["message"]) == (3, "unknown-pins", True)


def test_the_readmes_table_is_that_of_the_published_bundles():
    policy = Policy(frozenset(trusted_fingerprint(folder / "key.pub") for folder in PUBLISHED))
    comparison = compare_bundles([folder / "evidence.zip" for folder in PUBLISHED], policy)
    readme = ROOT / "README.md"
    assert readme.read_bytes() == with_table(readme, comparison), "run `make hardware-table`"
