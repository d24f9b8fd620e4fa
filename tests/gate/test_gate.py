"""Each of the gate's checks holds on a small project, and fails on each thing that it guards."""

import json
import os
import shutil
import zipfile
from dataclasses import replace

import pytest

from samebits.cases.case import Answer
from samebits.cases.execution import run_case
from samebits.errors import InputError, Refused
from samebits.evidence.format.bundle import assemble_bundle
from samebits.evidence.format.records import Site
from samebits.evidence.signing.keys import default_key_path, signing_key
from samebits.evidence.signing.sign import write_bundle
from samebits.gate import checking
from samebits.gate.pinning import publish, release, repin
from samebits.pins import Pins
from samebits.plan import Result
from samebits.reference.inputs import fnv1a
from samebits.resources import ROOT
from tests.pipeline.cases import SQUARES, case

GOOD = replace(case(), name="squares")
EDITED = replace(case(body="out[i] = i * (i + 0u);"), name="squares")
WRONG = replace(case(body="out[i] = i;"), name="squares")


def answering(result):
    return replace(GOOD, reference=lambda: Answer(result))


def faults(checks):
    return [fault for fault in checks if fault]


def edit_json(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def root(tmp_path):
    """A project with one WGSL file and one case, freshly pinned."""
    root = tmp_path / "project"
    (root / "wgsl").mkdir(parents=True)
    (root / "wgsl" / "a.wgsl").write_bytes(b"const A = 2u;\nconst B = 3u;\n")
    (root / "pins").mkdir()
    shutil.copy(ROOT / "pins" / "known-answers.txt", root / "pins")
    for name, empty in {
        "index": {"current": None, "releases": {}, "published": {}},
        "outputs": {"rows": {}},
        "sources": {"sources": {}},
        "published": {"files": {}},
    }.items():
        (root / "pins" / f"{name}.json").write_text(json.dumps({"pinsVersion": 1} | empty))
    assert repin(root, [GOOD]) == ["new source a.wgsl", "new row squares", "new plan squares"]
    return root


@pytest.fixture
def run_gate(root, monkeypatch):
    """The whole gate, on that project."""
    monkeypatch.setattr(checking, "Pins", lambda: Pins(root))
    for name in ("builtin_cases", "small_cases"):
        monkeypatch.setattr(checking, name, lambda: [GOOD])
    return lambda: checking.run_gate(lambda line: None)


def test_a_file_swapped_for_an_older_one_is_refused_and_no_pin_moves(root, run_gate):
    assert run_gate().cases == (GOOD,)
    (root / "wgsl" / "a.wgsl").write_text("const A = 1u;\n")
    os.utime(root / "wgsl" / "a.wgsl", (0, 0))
    before = contents(root)
    with pytest.raises(Refused, match=r"wgsl/a\.wgsl: it differs from its source pin"):
        run_gate()
    assert contents(root) == before


def test_every_step_runs_even_after_one_has_failed(root, run_gate, monkeypatch):
    (root / "pins" / "sources.json").write_text("{")
    (root / "pins" / "known-answers.txt").write_text("")
    edit_json(root / "pins" / "outputs.json", lambda d: d["rows"]["squares"].update(count=1))
    (root / "results" / "published").mkdir(parents=True)
    (root / "results" / "published" / "stray.zip").touch()
    monkeypatch.setattr(checking, "small_cases", lambda: [WRONG])
    shifting = replace(case(body="out[i] = 1u << i;"), name="squares")
    monkeypatch.setattr(checking, "builtin_cases", lambda: [shifting])
    with pytest.raises(Refused) as refusal:
        run_gate()
    words = "sources.json", "no answer for sha256", "count 64, not 1", "plan or contract differs"
    for word in (*words, "squares.wgsl:5", "interpreted, differs", "stray.zip: it has no pin"):
        assert word in str(refusal.value)


def test_crlf_and_a_bom_read_as_the_pinned_text(root):
    (root / "wgsl" / "a.wgsl").write_bytes(b"\xef\xbb\xbfconst A = 2u;\r\nconst B = 3u;\r\n")
    assert list(checking.check_sources(Pins(root))) == [None]


def test_a_missing_file_and_an_added_one_are_named(root):
    (root / "wgsl" / "a.wgsl").rename(root / "wgsl" / "b.wgsl")
    missing, added = checking.check_sources(Pins(root))
    assert "a.wgsl: it is pinned, and missing" in missing and "b.wgsl: it has no source" in added


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("6627e8d5", "6627e8d4", ":4: the reference gives another answer"),
        ("ba7816bf", "ba7816be", ":10: the reference gives another answer"),
        ("abc  1", "abc  one", ":10: this is not a known answer"),
        ("philox4x32-10", "#", ": it has no answer for philox4x32-10"),
    ],
)
def test_a_known_answer_that_is_not_given(root, old, new, fault):
    path = root / "pins" / "known-answers.txt"
    path.write_text(path.read_text().replace(old, new))
    (found,) = faults(checking.check_known_answers(Pins(root)))
    assert found.startswith(f"pins/known-answers.txt{fault}")


@pytest.mark.parametrize(
    ("cases", "fault"),
    [
        ([answering(Result((SQUARES[::-1].tobytes(),), 64))], "the reference gives sha256 "),
        ([answering(Result((SQUARES.tobytes(),), 63))], "gives count 63, not 64"),
        ([answering(Result((SQUARES.tobytes(),), 64, 1))], "gives flags 1, not 0"),
        ([replace(GOOD, reference=None)], "it needs a reference"),
        ([replace(GOOD, contract="control")], "no case covers the row squares"),
    ],
)
def test_a_reference_that_leaves_its_pin(root, cases, fault):
    (found,) = faults(checking.check_references(cases, Pins(root)))
    assert fault in found


@pytest.mark.parametrize(("data", "count"), [(SQUARES.tobytes(), 0), (b"other", 1)], ids="01")
def test_a_rows_fnv1a_digest_is_checked(root, data, count):
    path = root / "pins" / "outputs.json"
    edit_json(path, lambda d: d["rows"]["squares"].update(fnv1a=fnv1a(data)))
    assert len(faults(checking.check_references([GOOD], Pins(root)))) == count


@pytest.mark.parametrize(
    ("cases", "fault"),
    [
        ([EDITED], "its plan or contract differs"),
        ([replace(GOOD, contract="pinned")], "its plan or contract differs"),
        ([], "it is pinned, and no longer a case"),
        ([GOOD, replace(GOOD, name="more")], "more: it has no plan pin"),
    ],
)
def test_a_plan_that_is_not_the_pinned_one(root, cases, fault):
    (found,) = faults(checking.check_plans(cases, Pins(root)))
    assert fault in found


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = u32(1.5 * f32(i));",
        "out[i] = 1u << i;",
        "out[i] = atomicAdd(&n, 1u); }\nvar<workgroup> n: atomic<u32>;\nfn more() {",
    ],
)
def test_a_module_outside_the_subset_is_named_with_its_line(body):
    assert any("squares.wgsl:5" in fault for fault in checking.check_modules([case(body=body)]))
    assert not faults(checking.check_modules([case(body=body, contract="pinned")]))


def test_repinning_never_changes_an_output_pin(root):
    before = contents(root)
    with pytest.raises(Refused, match="An operation's bits never change"):
        repin(root, [answering(Result((SQUARES[::-1].tobytes(),), 64))])
    assert repin(root, [GOOD]) == [] and contents(root) == before


def test_an_edition_lasts_only_if_it_was_released(root):
    assert repin(root, [EDITED]) == ["changed plan squares"]
    (edited,) = Pins(root).editions
    release(root, "1.0")
    repin(root, [GOOD])
    assert set(Pins(root).editions) == {edited, Pins(root).current.id}
    with pytest.raises(Refused, match="raise the version"):
        release(root, "1.0")
    edit_json(root / "pins" / "editions" / f"{edited}.json", lambda d: d["cases"].clear())
    (found,) = faults(checking.check_plans([GOOD], Pins(root)))
    assert f"{edited}.json: it is missing or was edited" in found


@pytest.fixture
def publishing(root, tmp_path, lavapipe):
    """Runs a case under the project's current pins, and publishes the bundle."""

    def publish_run(case, name="gpu", suite=None, **options):
        suite = suite or Pins(root).current
        site = Site(lavapipe.adapter, "host")
        record, _ = run_case(lavapipe, site, case, suite.cases[case.name], {})
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.zip"
        write_bundle(path, assemble_bundle([record], [suite], [case.plan]), signing_key(None))
        key = default_key_path().with_suffix(".pub")
        return publish(root, name, path, key, **{"replace": False} | options)

    return publish_run


def test_a_published_bundle_is_pinned_and_keeps_its_edition(root, publishing):
    assert publishing(GOOD).exit_code == 0
    assert list(checking.check_published(Pins(root))) == [None, None]
    repin(root, [WRONG])
    assert len(Pins(root).editions) == 2
    with pytest.raises(InputError, match="already published"):
        publishing(WRONG)
    assert publishing(WRONG, "diverging").exit_code == 3

    folder = root / "results" / "published"
    (folder / "diverging" / "evidence.zip").replace(folder / "gpu" / "evidence.zip")
    assert [f.split(":")[0] for f in faults(checking.check_published(Pins(root)))] == [
        "results/published/diverging/evidence.zip",
        "results/published/gpu/evidence.zip",
    ]


def add_member(root):
    with zipfile.ZipFile(root / "results/published/gpu/evidence.zip", "a") as archive:
        archive.writestr("extra.txt", "more")


def write_key(name):
    other = ROOT / "results/published/nvidia-h100/key.pub"
    return lambda root: shutil.copy(other, root / "results/published" / name)


def edit_entry(**fields):
    return lambda root: edit_json(
        root / "pins/index.json", lambda d: d["published"]["gpu"].update(fields)
    )


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (add_member, "gpu/evidence.zip: it is missing, or is not the file that was published"),
        (write_key("gpu/key.pub"), "gpu/key.pub: it is missing, or is not the file"),
        (write_key("gpu/second.pub"), "gpu/second.pub: it has no pin"),
        (lambda root: (root / "results/published/gpu/key.pub").unlink(), "key.pub: it is missing"),
        (edit_entry(edition="0" * 16), "gives it another manifest or edition"),
        (edit_entry(manifestSha256="0" * 64), "gives it another manifest or edition"),
        (
            lambda root: edit_json(root / "pins/index.json", lambda d: d["published"].clear()),
            "gpu/evidence.zip: it has no pin",
        ),
    ],
)
def test_a_published_bundle_or_key_that_changed(root, publishing, run_gate, change, fault):
    publishing(GOOD)
    run_gate()
    change(root)
    with pytest.raises(Refused, match=fault):
        run_gate()


OTHER_BITS = answering(Result((SQUARES[::-1].tobytes(),), 64))


@pytest.mark.parametrize("promise", ["release", "published bundle"])
@pytest.mark.parametrize(
    ("cases", "fault"),
    [
        ([OTHER_BITS], "pins other bits"),
        ([replace(OTHER_BITS, row="renamed")], "pins other bits"),
        ([answering(Result((SQUARES.tobytes(),), 64, 1))], "pins other bits"),
        ([replace(OTHER_BITS, name="renamed")], "cannot be dropped or renamed"),
        ([], "cannot be dropped or renamed"),
        ([replace(GOOD, contract="control")], "cannot become a control"),
    ],
)
def test_promised_bits_outlast_their_row(
    root, publishing, run_gate, monkeypatch, promise, cases, fault
):
    release(root, "1.0") if promise == "release" else publishing(GOOD)
    edit_json(root / "pins" / "outputs.json", lambda d: d["rows"].clear())
    before = contents(root)
    said = f"squares: the {promise} .*{fault}"
    with pytest.raises(Refused, match=said):
        repin(root, cases)
    assert contents(root) == before

    with monkeypatch.context() as patch:  # As if the pins were written by hand.
        patch.setattr("samebits.gate.pinning.check_promises", lambda *_: ())
        repin(root, cases)
    monkeypatch.setattr(checking, "builtin_cases", lambda: cases)
    with pytest.raises(Refused, match=f"^the gate refuses:\n{said}[^\n]*$"):
        run_gate()


def test_a_release_leaves_plans_rows_and_new_cases_free(root):
    release(root, "1.0")
    edit_json(root / "pins" / "outputs.json", lambda d: d["rows"].clear())
    repin(root, [replace(EDITED, row="renamed"), replace(OTHER_BITS, name="new", row="new")])
    assert list(checking.check_released(Pins(root))) == [None]


@pytest.mark.parametrize("lose", [os.remove, lambda p: edit_json(p, lambda d: d["cases"].clear())])
def test_a_released_edition_cannot_be_lost_or_emptied(root, lose):
    release(root, "1.0")
    lose(root / "pins" / "editions" / f"{Pins(root).current.id}.json")
    with pytest.raises(Refused, match="it is missing or was edited"):
        repin(root, [GOOD])


def test_a_bundle_of_unknown_plans_is_not_published(root, publishing):
    earlier = Pins(root).current
    repin(root, [EDITED])
    with pytest.raises(Refused, match="of no edition that this verifier knows"):
        publishing(GOOD, suite=earlier)
    assert not (root / "results").exists()
