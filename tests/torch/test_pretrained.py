"""Published models, with their real weights and no change to their code."""

import pytest
import torch

import samebits.torch as sbt
from samebits.resources import ROOT

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("error:a tensor that torch drew")]


def test_distilgpt2_is_fine_tuned_as_torch_does_it():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, text = "distilbert/distilgpt2", (ROOT / "LICENSE").read_text(encoding="utf-8")
    words = AutoTokenizer.from_pretrained(name)(" ".join(text.split()[:60]), return_tensors="pt")
    losses = {}
    for device in ("samebits", "cpu"):
        model = AutoModelForCausalLM.from_pretrained(name).to(device)
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
        ids = words.input_ids[:, :32].to(device)
        for _ in range(3):
            loss = model(ids, labels=ids).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.setdefault(device, []).append(loss.item())
        if device == "samebits":
            assert sbt.digest(model).startswith("f052bfbc6282d6890406bd223cfd466d")
    assert losses["samebits"] == pytest.approx(losses["cpu"], rel=1e-3)
    assert losses["samebits"][-1] < 0.8 * losses["samebits"][0]


def test_whisper_gives_torch_s_logits():
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    sound = torch.randint(-64, 64, (1, 80, 3000), generator=torch.Generator().manual_seed(0)) / 64
    ids = torch.tensor([[50258, 50259, 50359, 50363]])
    with torch.inference_mode():
        theirs = model(sound, decoder_input_ids=ids).logits
        ours = model.to("samebits")(
            sound.to("samebits"), decoder_input_ids=ids.to("samebits")
        ).logits
    torch.testing.assert_close(ours.cpu(), theirs, rtol=1e-3, atol=1e-3)
    assert sbt.digest(ours).startswith("2b56c01323262ed1596facced16be8bf")
