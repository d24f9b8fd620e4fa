"""verify.html on a bundle of a model: it replays the signer's plans, and never names the model."""

import json

import pytest

import samebits as sb
from samebits.evidence.format.bundle import MODELS
from samebits.evidence.format.documents import canonical
from samebits.lab.site import verifier_page
from samebits.plan import sha256_hex
from tests.evidence.runs import EDITIONS, SIGNER
from tests.lab.pages import DONE, upload, verdict, verify
from tests.onnx.bundles import CASE, members_of, save_suite, signed
from tests.onnx.receipts import WEIGHT, nudged, save_model

PAGE = verifier_page(EDITIONS.values())


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return save_suite(tmp_path_factory.mktemp("suite"))


def test_it_replays_with_the_weights_from_the_models_own_file(show, suite, tmp_path):
    page, model = show(PAGE), suite.with_name("model.onnx").read_bytes()
    assert verify(page, signed(members_of(suite)), SIGNER)["replay"] is None
    assert f"in the files with the SHA-256 {sha256_hex(model)}" in page.inner_text(DONE)

    changed = save_model(tmp_path / "changed.onnx", nudged(WEIGHT)).read_bytes()
    for data, replayed in ((changed, None), (model, [{CASE: "pass"}])):
        page.set_input_files("#inputs", upload("any.onnx", data))
        page.click("#verify")
        found = verdict(page)
        assert replayed == (found["replay"] and [each["outcomes"] for each in found["replay"]])
    assert found["headline"].endswith("ran as the signer's plans, and no model was checked.")
    assert "model.onnx" not in page.text_content("#result") and not page.query_selector(".good")


CHANGES = [
    (None, lambda d: None),
    ("malformed", lambda d: d["cases"].update(other=d["cases"][CASE])),
    ("malformed", lambda d: d["cases"][CASE]["inputs"].append(d["cases"][CASE]["inputs"][0])),
    ("malformed", lambda d: d["cases"][CASE]["weights"][0].update(offset=-1)),
    ("newer-version", lambda d: d.update(modelsVersion=2)),
]


def test_the_page_and_the_command_agree(show, suite, tmp_path):
    page, members = show(PAGE), members_of(suite)
    page.uncheck("#replay")
    for code, change in CHANGES:
        change(document := json.loads(members[MODELS]))
        (path := tmp_path / "a.zip").write_bytes(signed(members | {MODELS: canonical(document)}))
        wanted = sb.verify(path, key=SIGNER, check=False).document
        verify(page, path.read_bytes(), SIGNER)
        page.click("#verify")
        found = verdict(page)
        for each in (found, wanted):
            assert [cause["code"] for cause in each["causes"]] == [code] * bool(code)
        assert code or found == wanted
