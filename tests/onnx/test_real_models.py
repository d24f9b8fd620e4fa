"""Published models: near ONNX Runtime, with digests that are pinned for good."""

import hashlib
from functools import cache
from itertools import product

import numpy as np
import onnxruntime
import pytest

from samebits.onnx import InferenceSession
from samebits.onnx.files import ModelFiles
from samebits.reference.samples import spread

pytestmark = pytest.mark.long

MINILM = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9:onnx/"
PIPER = "rhasspy/piper-voices@787e2bde51f316fdd6727dbe37b765f37c766413:en/en_US/ljspeech/medium/"

# "hello world is a test", and a shorter text with padding.
IDS = np.array([[101, 7592, 2088, 2003, 1037, 3231, 102], [101, 1996, 2168, 9017, 102, 0, 0]])
TEXT = {"input_ids": IDS, "attention_mask": (IDS > 0).astype(np.int64)}
PAIRS = TEXT | {"token_type_ids": np.zeros_like(IDS)}
IMAGE = {"pixel_values": spread(1, (1, 3, 224, 224))}
PHONEMES = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
SPEECH = {"input": PHONEMES, "input_lengths": np.array([15]), "scales": np.float32([0.667, 1, 0.8])}

# Each one's source, inputs, greatest distance, and the SHA-256 of its first output.
MODELS = {
    "minilm": (
        f"{MINILM}model.onnx",
        PAIRS,
        1e-4,
        "dfb138652526d7b94eae4eb087c00b3a7b261a9df3b206bb71abad5749c1ce47",
    ),
    "quantised": (
        f"{MINILM}model_quantized.onnx",
        PAIRS,
        0.1,
        "24455b2677b82cd4e68b16be8e53bc96a0c832d6d19a990bd0e118eb6b2a9f62",
    ),
    "piper": (
        f"{PIPER}en_US-ljspeech-medium.onnx",
        SPEECH,
        1e-3,
        "de77152b76399011f341b7ca358c56689f30ef4fcca112e3aa802362fa678755",
    ),
    "resnet": (
        "microsoft/resnet-50@34c2154c194f829b11125337b98c8f5f9965ff19",
        IMAGE,
        1e-4,
        "4c449252705b57c2072d30e96200ef0b78af4ba67f85ee1b0bca536632c3499f",
    ),
    "vit": (
        "google/vit-base-patch16-224@3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
        IMAGE,
        1e-4,
        "3c381b5baf079a66e4ede13727a56d472a53ad18c5167f30a6c35152949d04ad",
    ),
    "distilbert": (
        "distilbert/distilbert-base-uncased@12040accade4e8a0f71eabdb258fecc2e7e948be",
        TEXT,
        1e-4,
        "3374c9549ee60d64443ee28b12af3edb7c2392bae595f2902066a822dca24c97",
    ),
}


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    """An export folds nothing, since torch's own arithmetic varies by machine."""

    @cache
    def find(name):
        source, feed, *_ = MODELS[name]
        if source.endswith(".onnx"):
            return ModelFiles.locate(source).path
        import transformers

        from benchmarks.onnx_models import First, export

        kind = "AutoModelForImageClassification" if feed is IMAGE else "AutoModel"
        repository, commit = source.split("@")
        module = First(getattr(transformers, kind).from_pretrained(repository, revision=commit))
        return export(module, feed, tmp_path_factory.mktemp(name) / "model.onnx", fold=False)

    return find


@pytest.mark.parametrize("name", MODELS)
def test_it_is_near_onnx_runtime(file_of, name):
    """Piper's noise is off, since no two runtimes draw the same."""
    _, feed, most, _ = MODELS[name]
    feed = feed | {"scales": np.float32([0, 1, 0])} if feed is SPEECH else feed
    ours = InferenceSession(file_of(name), device="cpu").run(None, feed)[0]
    theirs = onnxruntime.InferenceSession(file_of(name)).run(None, feed)[0]
    assert ours.shape == theirs.shape
    print(name, distance := abs(ours - theirs).max() / abs(theirs).max())
    assert distance <= most


# A software adapter takes minutes over the larger ones. `auto` is a GPU, where there is one.
@pytest.mark.parametrize(
    ("name", "device"),
    [*product(MODELS, ["cpu", "auto"]), *product(["minilm", "quantised", "piper"], ["lavapipe"])],
)
def test_its_digest_never_moves(file_of, name, device):
    _, feed, _, digest = MODELS[name]
    session = InferenceSession(file_of(name), device=device, importer_version=1)
    assert hashlib.sha256(session.run(None, feed)[0].tobytes()).hexdigest() == digest
