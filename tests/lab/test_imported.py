"""A manifest from someone's lab, brought into a run."""

import json

import pytest

from samebits.errors import InputError
from samebits.evidence.format.bundle import assemble_bundle
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.outcomes import make_record
from samebits.evidence.signing.sign import write_bundle
from samebits.evidence.verify.verification import Policy, verify_bundle
from samebits.pipeline.imported import import_manifests
from samebits.plan import Result, sha256_hex
from tests.evidence.runs import KEY, SIGNER, SOFT, site
from tests.lab.pages import suite_of
from tests.pipeline.cases import case, pin

CASES = case(), case("second")
SUITE = suite_of(*CASES)
VISITOR = site("Visitor's GPU", "hardware", backend="WebGPU", host="browser")


def records(where=VISITOR, cases=CASES, result=None):
    return [
        make_record(c.name, c.plan, pin(c), where, result=result or c.reference().result)
        for c in cases
    ]


@pytest.fixture
def bring(tmp_path):
    """Imports a manifest of these records, the first of which is given `fields`."""

    def run(own, save=bytes, times=1, **fields):
        document = Manifest(tuple(own)).document()
        document["records"][0].update(fields)
        (path := tmp_path / "manifest (1).json").write_bytes(save(json.dumps(document).encode()))
        return import_manifests([path] * times, [SUITE], {})

    return run


def verified(tmp_path, own, *require):
    path = tmp_path / f"{len(own)}-{len(require)}.zip"
    write_bundle(path, assemble_bundle(own, [SUITE.pins], [c.plan for c in CASES]), KEY)
    return verify_bundle(path, Policy(frozenset([SIGNER]), require=require))


def test_it_is_labelled_and_shows_no_agreement_by_itself(bring, tmp_path):
    imported = bring(theirs := records())
    assert {(r.outcome, r.adapter.substrate) for r in imported} == {("pass", "imported")}
    assert imported[0].site.host == f"lab-{sha256_hex(Manifest(tuple(theirs)).to_bytes())[:12]}"

    assert [cause.code for cause in verified(tmp_path, imported).causes] == ["not-passed"]
    both = [*imported, *records(SOFT)]
    assert verified(tmp_path, both).exit_code == 0
    required = verified(tmp_path, both, "Visitor")
    assert ({cause.code for cause in required.causes}, required.has_hardware) == (
        {"require"},
        False,
    )


def test_its_outcomes_are_derived_again(bring):
    wrong = records(result=Result((bytes(256),), 64))
    assert {r.outcome for r in bring(wrong, outcome="pass", reason=None)} == {"fail"}
    assert {r.outcome for r in bring(records(), outcome="fail", reason="so it says")} == {"pass"}


def test_a_case_that_it_lacks_is_a_skip_and_one_that_the_run_lacks_is_dropped(bring):
    imported = bring(records(cases=(CASES[0], case("more"))))
    assert {r.kernel: r.outcome for r in imported} == {
        "tiny:squares": "pass",
        "tiny:second": "skip",
    }


def test_it_is_read_as_people_save_it(bring):
    own = records()
    assert bring(own, lambda data: b"\xef\xbb\xbf" + data.replace(b", ", b",\r\n")) == bring(own)


@pytest.mark.parametrize(
    ("own", "options", "says"),
    [
        (records(cases=[case(body="out[i] = 0;")]), {}, "other plans for tiny:squares"),
        (records(cases=[case("more")]), {}, "none of this run's cases"),
        (records() * 2, {}, "two records"),
        (records(), {"times": 2}, "imported twice"),
        (records(), {"wgslSha256": "0" * 64}, "contradicts itself"),
        (records(), {"contract": "control"}, "contradicts itself"),
        (records(), {"userAgent": "\ud800"}, "no canonical form"),
        (records(), {"outcome": "fine"}, "outcome"),
        (records(), {"save": lambda _: b"PK\5\6" + bytes(18)}, "this is a zip"),
        (records(), {"save": lambda data: data[:-1]}, "not valid JSON"),
        (records(), {"save": lambda data: data + b" " * 2**23}, "past the limit"),
        ([r for n in range(17) for r in records(site(str(n), "hardware"))], {}, "16 adapters"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(bring, own, options, says):
    with pytest.raises(InputError, match=rf"manifest \(1\)\.json: .*{says}"):
        bring(own, **options)
