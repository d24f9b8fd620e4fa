"""verify.html on every kind of receipt: it refuses what the command does, and shows the same."""

import json
import re

import numpy as np
import pytest

import samebits as sb
from samebits.evidence.format.claims import CLAIMS, outline
from samebits.evidence.format.documents import schema_of
from samebits.evidence.render.claims import shown
from samebits.evidence.signing.envelope import Statement
from samebits.evidence.signing.receipts import sign_claim
from samebits.lab.site import verifier_page
from samebits.onnx.receipts import tensor_of
from samebits.resources import ROOT
from samebits.terminal import printable
from tests.evidence.runs import EDITIONS, KEY, OTHER_SIGNER, SIGNER
from tests.lab.pages import DONE, MARKUP, upload, verdict
from tests.onnx.receipts import resigned, statement_of

PAGE = verifier_page(EDITIONS.values())
INFERENCE = (ROOT / "tests/onnx/fixtures/inference-1.json").read_bytes()
STORED = [
    path
    for pattern in ("examples/receipts/*.json", "tests/model/fixtures/*.json")
    for path in sorted(ROOT.glob(pattern))
    if path.with_suffix(".pub").exists()
]


@pytest.fixture
def verifier(show):
    return show(PAGE)


def check(page, data, key=SIGNER):
    page.fill("#key", key)
    page.set_input_files("#bundle", upload("receipt.json", data))
    page.click("#verify")
    return page, verdict(page)


def assert_shown(page, data):
    whole = statement_of(data)
    files = {each["name"]: each["digest"]["sha256"] for each in whole["subject"]}
    sentence, facts, tables = shown(Statement(files, whole["predicateType"], whole["predicate"]))
    assert page.text_content("#claim p") == sentence
    assert page.locator("#claim dt").all_text_contents() == [fact.title for fact in facts]
    texts = [printable(fact.text + fact.remark, lines=True) for fact in facts]
    assert page.locator("#claim dd").all_text_contents() == texts
    cells = [printable(cell, lines=True) for table in tables for row in table.rows for cell in row]
    assert page.locator(".claim tbody :is(th, td)").all_text_contents() == cells


def keywords(schema):
    if isinstance(schema, dict):
        yield from schema
        named = (*schema.get("properties", {}).values(), *schema.get("$defs", {}).values())
        for part in (*named, schema.get("items"), schema.get("additionalProperties")):
            yield from keywords(part)


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=lambda claim: claim.schema)
def test_each_kind_of_claim_says_how_it_is_shown_in_words_that_the_page_knows(claim):
    about = outline(claim)
    assert about["sentence"].endswith(".") and about["parts"]
    checker = (ROOT / "src/samebits/lab/evidence/schema.js").read_text(encoding="utf-8")
    assert set(keywords(schema_of(claim.schema))) <= set(re.findall(r"[\w$]+", checker))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_receipt_is_authentic_and_shown(verifier, path):
    key = path.with_suffix(".pub")
    page, found = check(verifier, path.read_bytes(), key.read_text(encoding="utf-8"))
    assert (found["exitCode"], found["signer"]) == (0, sb.verify(path, key=key).signer)
    assert "Nothing was re-run" in page.inner_text(DONE) and not page.query_selector(".good")
    assert_shown(page, path.read_bytes())


def test_values_of_every_type_read_as_in_the_report(verifier):
    floats = np.float32([0.1, -0.0, 3, np.inf, 1.5e-10, 3.4028235e38])
    values = [floats, np.float16([0.1, -65504, np.nan]), np.float32(range(-9, 91)).reshape(4, 25)]
    values += [np.asarray(sb.astype(sb.asarray(floats[:4], device="reference"), sb.bfloat16))]
    values += [np.array([0, -1]).astype(t) for t in ("?", "i1", "u1", "i4", "u4", "i8")]
    values += [np.int64(2**63 - 1), np.zeros((0, 3), np.int32)]
    inputs = [tensor_of(f"x{at}", x).document() for at, x in enumerate(values)]
    del inputs[4]["data"]
    data = resigned(INFERENCE, lambda claim, _: claim.update(inputs=inputs, seed="7"))
    page, found = check(verifier, json.dumps(json.loads(data), indent=1).encode("utf-16"))
    assert found["exitCode"] == 0
    assert_shown(page, data)


def test_a_language_models_answers_are_shown(verifier):
    settings = dict.fromkeys(schema_of("response")["properties"]["settings"]["required"], 1)
    settings |= {"stop": ["."], "logitBias": [{"token": 3, "bias": -0.5}], "logprobs": None}
    answer = {"text": "Blue.\x1b\u202e", "stop": "stop"}
    answer |= {"tokens": [7] * 70, "statesSha256": ["0" * 64] * 70}
    claim = {"receiptVersion": 2, "model": "a/b", "device": "cpu", "promptText": "The sky is"}
    claim |= {"promptTokens": [1, 2], "settings": settings, "choices": [answer]}
    data = sign_claim("urn:samebits:receipt:v2", {"config.json": "0" * 64}, claim, KEY)
    page, found = check(verifier, data)
    assert found["exitCode"] == 0 and r"Blue.\x1b\u202e" in page.inner_text(".claim")
    assert page.is_visible("#claim-limits") and not page.is_visible("#limits")
    assert_shown(page, data)


def test_a_training_log_is_not_called_a_forgery(verifier):
    verifier.set_input_files("#bundle", upload("log.jsonl", b"{}\n{}\n"))
    assert "is of a training log" in verifier.inner_text(DONE)


def test_names_stay_text(verifier):
    data = resigned(
        INFERENCE, lambda c, _: [c.update(model=MARKUP), c["inputs"][0].update(name=MARKUP)]
    )
    page, _ = check(verifier, data)
    assert page.inner_text("#result").count("<img src=x") == 2 and not page.query_selector("img")


def lying(change):
    return resigned(INFERENCE, lambda claim, _: change(claim))


EDITED = json.loads(lying(lambda claim: claim.update(device="a GPU")))["payload"]
REFUSED = [
    ("other-key", INFERENCE, OTHER_SIGNER),
    ("bad-signature", json.dumps(json.loads(INFERENCE) | {"payload": EDITED}).encode(), SIGNER),
    ("unreadable", INFERENCE[:-9], SIGNER),
    ("malformed", lying(lambda c: c["inputs"][1].update(data="AAAAAA==")), SIGNER),
    ("malformed", lying(lambda c: c["inputs"][1].update(data="AAAAPw")), SIGNER),
    ("malformed", lying(lambda c: c["inputs"][1].update(shape=[2])), SIGNER),
    ("malformed", lying(lambda c: c["inputs"].append(c["inputs"][0])), SIGNER),
    ("malformed", lying(lambda c: c.update(more=1)), SIGNER),
    ("malformed", lying(lambda c: c.update(publicKey="")), SIGNER),
    ("malformed", lying(lambda c: "urn:samebits:receipt:v1"), SIGNER),
    ("malformed", lying(lambda c: "constructor"), SIGNER),
    ("newer-version", lying(lambda c: c.update(inferenceVersion=2)), SIGNER),
    ("newer-version", lying(lambda c: "urn:samebits:inference:v99"), SIGNER),
]


def test_the_page_and_the_command_refuse_alike(verifier, tmp_path):
    for code, data, key in REFUSED:
        (path := tmp_path / "receipt.json").write_bytes(data)
        wanted = sb.verify(path, key=key, check=False)
        page, found = check(verifier, data, key)
        assert (found["exitCode"], found["causes"][0]["code"]) == (wanted.exit_code, code)
        assert wanted.causes[0].code == code and not page.query_selector("#claim")


def test_a_bundles_option_is_not_ignored(verifier):
    page, _ = check(verifier, INFERENCE)
    page.click("#more summary")
    page.fill("#require", "NVIDIA")
    page.click("#verify")
    assert "the options are for a bundle" in page.inner_text(DONE)
