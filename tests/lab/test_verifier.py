"""verify.html as a visitor uses it: keys, drops, folders and replays."""

import base64
import io
import json
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from samebits.evidence.render.controls import likenesses, remark
from samebits.evidence.signing.keys import public_line
from samebits.evidence.verify.verification import verify_bundle
from samebits.lab.site import verifier_page
from samebits.plan import Buffer, Module, sha256_hex
from samebits.resources import ROOT
from tests.evidence.corpus import DOUBLE, HOSTILE, RUN, SAMPLES, user, zipped
from tests.evidence.runs import (
    BUILT_IN,
    CPU,
    EDITIONS,
    GPU,
    KEY,
    OTHER_SIGNER,
    SIGNER,
    SOFT,
    USER,
    WRONG,
    Run,
    gave,
    key_of,
    words,
)
from tests.lab.pages import DONE, upload, verdict, verify

PAGE = verifier_page(EDITIONS.values())
DATA = words(4, 3, 2, 1)
PEM = serialization.Encoding.PEM
SPKI = serialization.PublicFormat.SubjectPublicKeyInfo
SSH_KEY = public_line(KEY.public_key())
PEM_KEY = KEY.public_key().public_bytes(PEM, SPKI)
PRIVATE = KEY.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
OTHER_KIND = ec.derive_private_key(1, ec.SECP256R1()).public_key().public_bytes(PEM, SPKI)


@pytest.fixture
def verifier(show):
    return show(PAGE)


@pytest.fixture
def checker(verifier):
    """The page with its replay turned off."""
    verifier.uncheck("#replay")
    return verifier


def drop(page, selector, files):
    page.eval_on_selector(
        selector,
        """(target, files) => {
          const dataTransfer = new DataTransfer();
          for (const [name, data] of Object.entries(files)) {
            dataTransfer.items.add(new File([Uint8Array.fromBase64(data)], name));
          }
          const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
          target.dispatchEvent(event);
        }""",
        {name: base64.b64encode(data).decode() for name, data in files.items()},
    )


def codes(found):
    return [cause["code"] for cause in found["causes"]]


def test_a_dropped_bundle_waits_for_a_key_and_then_replays(verifier):
    drop(verifier, "h1", {"evidence.zip": RUN.zip()})
    assert codes(verdict(verifier)) == ["no-key"]
    assert SIGNER in verifier.inner_text("#verdict")

    drop(verifier, "#key", {"key.pub": SSH_KEY})
    found = verdict(verifier)
    assert (found["exitCode"], found["signer"]) == (0, SIGNER)
    (here,) = found["replay"]
    assert here["outcomes"] == {"double": "pass", "triple": "pass", "wide": "skip"}
    assert found["notes"] == ["No adapter here has the features to replay wide."]
    assert "replayed here" in verifier.inner_text(".grid thead")


def test_a_key_that_is_dropped_with_the_bundle_is_not_trusted(checker):
    drop(checker, "h1", {"evidence.zip": RUN.zip(), "key.pub": SSH_KEY})
    assert "drop one zip" in checker.inner_text(DONE)
    assert checker.input_value("#key") == ""


@pytest.mark.parametrize("first", ["", OTHER_SIGNER], ids=["no key", "another key"])
def test_a_key_is_taken_on_the_card_that_asks_for_it(checker, first):
    verify(checker, RUN.zip(), first)
    drop(checker, "#verdict h2", {"key.pub": SSH_KEY})
    assert (verdict(checker)["exitCode"], checker.inner_text("#chosen")) == (0, "evidence.zip")


def test_a_key_in_a_bundles_place_is_not_trusted_and_replaces_nothing(checker):
    verify(checker, RUN.zip(), OTHER_SIGNER)
    drop(checker, ".drop", {"new.zip": SSH_KEY})
    assert "new.zip is a key" in checker.inner_text(DONE)
    assert checker.input_value("#key") == OTHER_SIGNER
    assert checker.inner_text("#chosen") == "evidence.zip"


def test_a_bundle_in_the_keys_place_is_a_bundle(checker):
    checker.fill("#key", SIGNER)
    drop(checker, "#key", {"evidence.zip": RUN.zip()})
    assert verdict(checker)["exitCode"] == 0


def test_the_verdict_names_the_gpu_and_the_key_that_was_trusted(checker):
    def line(key, comment):
        return b" ".join([*public_line(key.public_key()).split()[:2], comment.encode()]) + b"\r\n"

    keys = line(key_of("another"), "the other laptop") + line(KEY, "the build machine")
    checker.set_input_files("#key-file", upload("team.pub", keys))
    checker.set_input_files("#bundle", upload("evidence.zip", RUN.zip()))
    facts = checker.inner_text(f"{DONE} .facts")
    assert "Test GPU [Vulkan]" in facts
    assert "the key of the build machine, from team.pub" in facts
    verify(checker, RUN.zip(), SIGNER)
    assert "the key as you typed or pasted it" in checker.inner_text(".facts")


def test_fingerprints_are_in_a_monospace_face(checker):
    verify(checker, RUN.zip(), OTHER_SIGNER)
    shown = checker.locator(".causes code")
    assert shown.all_text_contents() == [SIGNER, OTHER_SIGNER]
    assert "monospace" in shown.first.evaluate("(code) => getComputedStyle(code).fontFamily")


def test_an_unrelated_zip_is_called_no_bundle_and_a_damaged_bundle_is_not(checker):
    verify(checker, zipped([("photos/cat.jpg", b"cat"), ("manifest.json", b"{}")]), SIGNER)
    assert checker.inner_text("#verdict h2") == "Not verified: this is no bundle."
    unsigned = [item for item in RUN.signed().items() if item[0] != "envelope.json"]
    verify(checker, zipped(unsigned), SIGNER)
    assert checker.inner_text("#verdict h2").startswith("Refused")


@pytest.mark.parametrize("box", ["#key", "#require"])
def test_the_first_click_after_an_edit_lands(checker, box):
    checker.click("#more summary")
    verify(checker, RUN.zip(), SIGNER)
    checker.focus(box)
    checker.keyboard.type(" ")
    assert checker.locator("#verdict").count() == 0
    checker.hover("#allow")
    checker.mouse.down()
    verdict(checker)  # Leaving the box checks the bundle again, while the button is still down.
    checker.mouse.up()
    assert checker.is_checked("#allow")


def test_options_stay_in_sight_and_can_be_reset(checker):
    assert not checker.is_visible("#in-effect")
    checker.click("#more summary")
    checker.fill("#require", "No such GPU")
    checker.check("#allow")
    checker.set_input_files("#inputs", upload("data.bin", DATA))
    checker.click("#more summary")
    assert codes(verify(checker, RUN.zip(), SIGNER)) == ["require"]
    for place in "#in-effect:visible", "#verdict .facts":
        assert "--require No such GPU, --inputs data.bin, --allow-exceptions" in checker.inner_text(
            place
        )
    checker.click("text=Reset the options")
    assert verdict(checker)["exitCode"] == 0
    assert not checker.is_visible("#in-effect")


def test_a_key_is_taken_as_people_save_it(checker):
    checker.set_input_files("#bundle", upload("evidence.zip", RUN.zip()))
    for saved in (
        SSH_KEY.replace(b"\n", " zoë@laptop\r\n".encode()),
        b"\xef\xbb\xbf" + PEM_KEY.replace(b"\n", b"\r\n"),
        SSH_KEY.decode().encode("utf-16"),
        f"  {SIGNER}=\n".encode(),
        f"{OTHER_SIGNER}\n".encode() + PEM_KEY,
    ):
        checker.set_input_files("#key-file", upload("key", saved))
        assert verdict(checker)["exitCode"] == 0, saved


def test_what_is_no_key_is_named(checker):
    checker.set_input_files("#bundle", upload("evidence.zip", RUN.zip()))
    for given, says in (
        (OTHER_KIND, "not an ed25519 key"),
        (SIGNER[:-1].encode(), "43 characters"),
        (b"hello", "not a public key"),
        (PRIVATE, "this is a private key"),
    ):
        checker.set_input_files("#key-file", upload("key", given))
        assert says in checker.inner_text(f"{DONE}.bad")
    assert checker.input_value("#key") == ""


def test_no_verdict_outlives_an_edit_of_the_form(checker):
    assert verify(checker, RUN.zip(), SIGNER)["exitCode"] == 0
    checker.fill("#key", OTHER_SIGNER)
    assert checker.locator("#verdict").count() == 0
    assert "Verified" not in checker.text_content("main")  # A screen reader's copy goes too.
    checker.click("#verify")
    assert codes(verdict(checker)) == ["other-key"]


def test_an_unzipped_folder(checker, tmp_path):
    zipfile.ZipFile(io.BytesIO(RUN.zip())).extractall(folder := tmp_path / "évidence")
    checker.fill("#key", SIGNER)
    checker.set_input_files("#folder", folder)
    assert verdict(checker)["exitCode"] == 0
    (folder / "blobs" / "extra").write_bytes(b"")
    checker.set_input_files("#folder", folder)
    checker.wait_for_selector("#verdict.bad")
    assert codes(verdict(checker)) == ["added-member"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_receipt_and_a_wrong_pins_file_are_named(checker, encoding):
    checker.set_input_files("#bundle", upload("receipt.json", '{"payload": ""}'.encode(encoding)))
    assert "the receipt does not fit its schema" in checker.inner_text(DONE)
    checker.set_input_files("#pins", upload("mine.pins.json", b"{}"))
    assert "mine.pins.json: the document must have" in checker.inner_text(DONE)


def test_a_stored_bundle_of_version_1(checker):
    folder = ROOT / "tests" / "evidence" / "fixtures" / "version-1"
    checker.set_input_files("#pins", folder / "fixture.pins.json")
    checker.click("#more summary")
    checker.check("#allow")
    data, key = (folder / "evidence.zip").read_bytes(), (folder / "key.pub").read_text()
    found, stored = verify(checker, data, key), json.loads((folder / "verdict.json").read_bytes())
    assert (found["timeSource"], stored["timeSource"]) == ("unchecked token", "authority")
    kept = stored.keys() - {"headline", "notes", "time", "timeSource"}
    assert {key: found[key] for key in kept} == {key: stored[key] for key in kept}


def _with_plan(**changes):
    return user(replace(DOUBLE, plan=replace(DOUBLE.plan, **changes)))


FALSE_CLAIMS = {
    "other bytes": (user(replace(DOUBLE, data=WRONG)), "differs from the pin"),
    "no such feature": (user(BUILT_IN["wide"]), "was not run"),
    "not WGSL": (_with_plan(modules=(Module("times", "fn"),)), "times"),
    "too large": (_with_plan(buffers=(*DOUBLE.plan.buffers, Buffer("z", 2**30))), "limit"),
}


@pytest.mark.parametrize("name", FALSE_CLAIMS)
def test_a_replay_catches_a_false_claim(name, verifier, tmp_path):
    run, says = FALSE_CLAIMS[name]
    (path := tmp_path / "evidence.zip").write_bytes(run.zip())
    assert verify_bundle(path, SAMPLES["good"].policy).exit_code == 0

    found = verify(verifier, run.zip(), SIGNER)
    assert (found["exitCode"], codes(found)) == (3, ["replay"])
    assert says in found["causes"][0]["message"]
    assert verifier.inner_text("#verdict.bad h2").startswith("Not confirmed")


def test_withheld_inputs_are_asked_for_and_are_no_fault(verifier):
    withheld = SAMPLES["withheld input"].build()
    both = Run(suites={None: BUILT_IN, "mine": USER}, extras={"withhold": {sha256_hex(DATA)}})
    for data, replayed in (both.zip(), {"double", "triple", "wide"}), (withheld, set()):
        found = verify(verifier, data, SIGNER)
        assert (found["exitCode"], found["causes"]) == (0, [])
        assert {kernel for own in found["replay"] or () for kernel in own["outcomes"]} == replayed
        assert "leaves out: mine:eleven" in verifier.inner_text("#verdict.partial .pointer")
    np.save(saved := io.BytesIO(), np.array([4, 3, 2, 1], np.uint32))
    for file in upload("data.bin", DATA), upload("data.npy", saved.getvalue()):
        verifier.set_input_files("#inputs", [upload("other.npy", b"idle"), file])
        assert verdict(verifier)["replay"][0]["outcomes"] == {"mine:eleven": "pass"}


def test_without_webgpu_it_verifies_and_says_that_it_did_not_replay(show):
    page = show(PAGE, "delete Navigator.prototype.gpu")
    found = verify(page, RUN.zip(), SIGNER)
    assert (found["exitCode"], found["replay"]) == (0, None)
    assert "Not replayed" in page.inner_text("#verdict")
    assert page.is_visible("#no-webgpu")


def test_without_webcrypto_it_gives_no_verdict(show):
    page = show(PAGE, "delete Crypto.prototype.subtle")
    page.set_input_files("#bundle", upload("evidence.zip", RUN.zip()))
    assert "cannot check an Ed25519 signature" in page.inner_text(f"{DONE}.bad")


def test_a_signers_text_stays_text_and_fits_a_phone(verifier):
    verifier.set_viewport_size({"width": 360, "height": 740})
    assert verify(verifier, HOSTILE.zip(), SIGNER)["exitCode"] == 0
    assert "<script>alert(1)</script>\\x1b[2J [Vulkan]" in verifier.inner_text(".adapters")
    assert verifier.locator("main script").count() == 0
    assert verifier.evaluate("document.documentElement.scrollWidth") == 360


def test_a_folder_that_is_dragged_from_the_desktop(checker, tmp_path):
    zipfile.ZipFile(io.BytesIO(RUN.zip())).extractall(folder := tmp_path / "evidence")
    checker.fill("#key", SIGNER)
    box = checker.locator(".drop").bounding_box()
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    session = checker.context.new_cdp_session(checker)
    for kind in "dragEnter", "dragOver", "drop":
        event = {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        session.send("Input.dispatchDragEvent", event)
    assert verdict(checker)["exitCode"] == 0


# The read of a case's 16 bytes never ends, once `reads` more have been made.
_STALL = """const map = GPUBuffer.prototype.mapAsync;
  window.reads = %d;
  GPUBuffer.prototype.mapAsync = function (mode) {
    return this.size === 16 && reads-- <= 0 ? new Promise(() => {}) : map.call(this, mode);
  };"""
FALSE_FIRST = Run(suites={"mine": {"mine:a": replace(DOUBLE, data=WRONG), "mine:b": DOUBLE}})


def start_replay(page, run):
    page.fill("#key", SIGNER)
    page.set_input_files("#bundle", upload("evidence.zip", run.zip()))
    return page


def test_a_replay_that_has_not_ended_is_no_verdict_and_can_be_stopped(show):
    page = start_replay(show(PAGE, _STALL % 0), RUN)
    assert "Verified" not in page.inner_text("#verdict.busy:has(progress)")
    page.click("text=Stop the replay")
    found = verdict(page)
    assert (found["exitCode"], found["replay"]) == (0, None)
    assert found["notes"] == ["The replay was stopped after 0 of 3 cases."]
    assert "Not replayed" in page.inner_text("#verdict.partial")


@pytest.mark.parametrize(
    "presses",
    [["text=Stop the replay"], ["#replay"], ["#verify", "text=Stop the replay"]],
    ids=["stopped", "turned off", "begun again and stopped"],
)
def test_a_failure_outlives_the_replay_that_found_it(show, presses):
    page = start_replay(show(PAGE, _STALL % 1), FALSE_FIRST)
    page.wait_for_selector(".meter:has-text('1 fail')")
    for target in presses:
        page.click(target)
    found = verdict(page)
    assert (found["exitCode"], codes(found)) == (3, ["replay"])
    assert "mine:a" in page.inner_text("#verdict.bad .causes")

    page.uncheck("#replay")
    assert verify(page, RUN.zip(), SIGNER)["exitCode"] == 0


def test_a_compile_error_in_a_replay_is_counted_as_one(verifier):
    verify(verifier, FALSE_CLAIMS["not WGSL"][0].zip(), SIGNER)
    for place in ".facts", ".adapters li:last-child", ".grid td.fail", ".reasons":
        assert "compile error" in verifier.inner_text(place)
        assert "skip" not in verifier.inner_text(place)


def test_the_grid_opens_with_what_the_replay_got_wrong(verifier):
    verify(verifier, FALSE_CLAIMS["other bytes"][0].zip(), SIGNER)
    assert verifier.locator(".grid .group b").all_text_contents() == ["wrong"]
    assert verifier.locator(".grid tbody:first-of-type td.fail").count() == 1


CONTROLS = {
    "agreeing": RUN,
    "like the CPU": Run(sites=(GPU, CPU)),
    "on one adapter": Run(sites=(GPU,)),
    "unlike the CPU": Run(sites=(GPU, CPU), events={("drift", GPU): gave(WRONG)}),
    "divergent": Run(events={("drift", SOFT): gave(WRONG)}),
}


def test_controls_are_worded_as_the_report_words_them(checker, tmp_path):
    for word, run in CONTROLS.items():
        (path := tmp_path / "evidence.zip").write_bytes(run.zip())
        rows = verify_bundle(path, SAMPLES["good"].policy).manifest.rows
        verify(checker, run.zip(), SIGNER)
        assert checker.inner_text("th:has-text('drift') small") == remark(rows["drift"]) == word
        shown = re.findall(r"\d+ of \d+ control.*", checker.inner_text(".adapters"))
        assert sorted(shown) == sorted(str(own) for own in likenesses(rows) if own.ran)
