"""The whole built-in suite through Tint: in the lab as it is served, and in a replay."""

import json
import signal
import subprocess
import sys

import pytest

from samebits.cases.builtin import builtin_cases
from samebits.cases.case import Suite
from samebits.evidence.render.summary import summary_document
from samebits.evidence.signing.keys import trusted_fingerprint
from samebits.evidence.verify.verification import Policy, verify_bundle
from samebits.lab.site import verifier_page
from samebits.pins import Pins
from samebits.pipeline.imported import import_manifests
from samebits.plan import WIDE_SUBGROUPS
from samebits.resources import ROOT
from tests.lab.pages import run_lab, verdict

SECONDS = 400


@pytest.fixture
def served():
    """The address that `samebits lab` prints. Ctrl-C must end it quietly."""
    command = [sys.executable, "-m", "samebits", "lab"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        # A shell starts a background job with this signal ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process.stdout.readline().strip()
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 0
        finally:
            process.kill()


def due_outcome(contract, features):
    """SwiftShader's subgroups are 4 wide."""
    if WIDE_SUBGROUPS in features:
        return "skip"
    return "observed" if contract == "control" else "pass"


def test_every_case_passes_in_the_lab_and_its_manifest_can_be_imported(served, page, tmp_path):
    assert served.startswith("http://127.0.0.1:")
    page.goto(served)
    (path := tmp_path / "manifest.json").write_bytes(run_lab(page, SECONDS))
    assert page.text_content("#headline").startswith("Same bytes"), page.inner_text("#causes")
    due = {case.name: due_outcome(case.contract, case.plan.features) for case in builtin_cases()}
    assert {r["kernel"]: r["outcome"] for r in json.loads(path.read_bytes())["records"]} == due

    imported = import_manifests([path], [Suite(builtin_cases(), Pins().current)], {})
    assert {record.kernel: record.outcome for record in imported} == due

    page.click("text=Verify a bundle")
    assert page.text_content("h1") == "Verify a bundle or a receipt"


@pytest.mark.parametrize(
    "name",
    ["tests/releases/0.1.0", pytest.param("results/published/nvidia-h100", marks=pytest.mark.long)],
)
def test_an_nvidia_bundle_replays_in_the_browser(show, name):
    folder = ROOT / name
    keys = frozenset([trusted_fingerprint(folder / "key.pub")])
    signed = verify_bundle(folder / "evidence.zip", Policy(keys, require=("NVIDIA",)))

    page = show(verifier_page(Pins().editions.values()))
    page.set_input_files("#key-file", folder / "key.pub")
    page.click("#more summary")
    page.fill("#require", "NVIDIA")
    page.set_input_files("#bundle", folder / "evidence.zip")
    found = verdict(page, SECONDS)

    assert (found["causes"], found["hasHardware"]) == ([], True)
    assert found | {"notes": [], "replay": None} == summary_document(signed) | {"notes": []}
    (here,) = found["replay"]
    assert here["outcomes"] == {
        kernel: due_outcome(pin.contract, signed.needs[kernel])
        for kernel, pin in signed.bundle.pins.items()
        if pin.contract != "control"
    }
