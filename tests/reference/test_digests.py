"""The reference against the digests that REPROGPU and One Digest publish, and the ragged rows."""

import hashlib

import numpy as np
import pytest

from samebits.reference import inputs, ops
from samebits.reference.inputs import noise, weights

DIGESTS = {
    "K1": "c046384ed6580b8111b8ef34f5d0932289209f4920666477bc76ffe724dfa27a",
    "K1-flag": "cc7dca6d69fec7162cf610b0170076aec74d3d5bec47b2ea80d0b74afb3c9ecb",
    "K2": "f9004cf3ed50db5cdb6351a3eb090a498586ade2e3f7499744c951bf77f86d01",
    "K3": "fbe13a3b4e2fc7bf3a4b38c838912651151c03460bd9d1d7f1ea81190af3932e",
    "K4": "eea119f4059566875ceaf784400d519fd8ff2148d9f221e0004fd04944a21797",
    "matmul": "d6cd8acf2504fe106b1a648a7f705abe3aab238509552b902d2f71886496de32",
    "rmsnorm": "3e18c5945b7c3b1c0bd12268ca202299d4351e407313b7aa3315141dc7f0ab62",
    "layernorm": "d052d0dc50934286ea339a0db0edebc86f5a10e0f33389c0f197514210a72c6e",
    "softmax": "3004c89a8e5c6a30e3d335e0d94168faadad0563d51fee1077817f50ebb99ac5",
    "sqrt": "31e92cb6740403ff18d8fcdd846ffcbe2e08d773ee0d56d062c3df4fcd2be7c9",
    "sigmoid": "57040464489d94da00c94ca89fcf7f8667b81b19f74ef1ee259ff25a05c2e939",
    "rope": "3fcf70bcd3c490275aaa0c5a55e9e946bfbbfe41b7077053d1bff71684568d06",
    "attention": "2172e6093ad6e3df284c8b7f4d0e22d46855873c62e6995e6d3ec5e303a6bc77",
    "rmsnorm-tree": "b05a31ddd426f77be8750476f96271a5d85cac68d71c229e940d4eac489adb8d",
    "layernorm-tree": "1061353f5badf0188967783cc5acf9efbd18a68a0541c6a556af1f8f77c83dd8",
    "softmax-tree": "11c027f2a6365b0fc54fac875d9c865c92e0fee7a4a096d081543c449fb44bcd",
    "rmsnorm-butterfly": "99b80c581763cb3d56c91704aa6c09ac51d2100f59bef1630430d2004c5aef0c",
    "transformer": "992b4ba3085a8f15fc6a5edc7034ff04ab9cc0b9dbb7706f0c312036cdb4802d",
    "softmax-ragged": "6fada047c2a7a60528a3bb6e71ee8556c6567a668d2314d84b481becc8b50c47",
    "layernorm-ragged": "76ac299c27b832f2dd15c4345adf6251463ca86a4e84335abbf951af7f4231b2",
    "rope-far": "68012d6f3055b2b3fe5e97685757f930e6c16c38214c645f267f305effa23052",
    "attention-grouped": "9129a61c928745410ce9e0c22223297f97461bed3b4908004dde50d6a97f6a7c",
}


def transformer():
    def norm(x, n):
        return ops.rmsnorm(x, weights(n, 64) + 1, order="chain")

    x = ops.take(weights(100, (32, 64)), (7 * np.arange(12) + 1) % 32)
    for n in (10, 20, 30):
        h = norm(x, n + 1)
        q, k, v = (ops.matmul(h, weights(n + i, (64, 64))).reshape(12, 4, 16) for i in (3, 4, 5))
        mixed = ops.attention(ops.rope(q), ops.rope(k), v).reshape(12, 64)
        x = ops.add(x, ops.matmul(mixed, weights(n + 6, (64, 64))))
        a, u = (ops.matmul(norm(x, n + 2), weights(n + i, (64, 128))) for i in (7, 8))
        x = ops.add(x, ops.matmul((a * ops.sigmoid(a)) * u, weights(n + 9, (128, 64))))
    return ops.matmul(norm(x, 200), weights(300, (64, 32)))


@pytest.fixture(scope="module")
def rows():
    x, w, g, b = noise(1, (12, 64)), noise(2, (64, 64)), noise(3, 64) + 1, noise(4, 64)
    heads = ops.matmul(x, w).reshape(12, 4, 16)
    keys = ops.matmul(ops.rmsnorm(x, g, order="chain"), w).reshape(12, 4, 16)
    ragged = noise(5, (3, 200))
    blocks = ops.philox(inputs.PHILOX_BLOCKS, key=inputs.PHILOX_KEY)
    return {
        "K1": ops.sum_record(inputs.sum_words()),
        "K1-flag": ops.sum_record(inputs.sum_words(flagged=True)),
        "K2": np.append(np.uint32(len(blocks)), blocks),
        "K3": ops.matmul_q16(*inputs.q16_factors()),
        "K4": ops.sha256_record(inputs.message()),
        "matmul": heads,
        "rmsnorm": ops.rmsnorm(x, g, order="chain"),
        "layernorm": ops.layernorm(x, g, b, order="chain"),
        "softmax": ops.softmax(x, order="chain"),
        "sqrt": ops.root(ops.add(ops.multiply(x, x), 0.25)),
        "sigmoid": ops.sigmoid(x),
        "rope": ops.rope(heads),
        "attention": ops.attention(heads, keys, heads),
        "rmsnorm-tree": ops.rmsnorm(x, g),
        "layernorm-tree": ops.layernorm(x, g, b),
        "softmax-tree": ops.softmax(x),
        "rmsnorm-butterfly": ops.rmsnorm(x, g, order="butterfly"),
        "transformer": transformer(),
        "softmax-ragged": ops.softmax(ragged * 8),
        "layernorm-ragged": ops.layernorm(ragged, noise(6, 200) + 1, noise(7, 200)),
        "rope-far": ops.rope(noise(8, (3, 2, 24)), base=1e6, offset=131000),
        "attention-grouped": ops.attention(
            noise(9, (3, 6, 24)), noise(10, (7, 2, 24)), noise(11, (7, 2, 24))
        ),
    }


@pytest.mark.parametrize("name", DIGESTS)
def test_row_gives_its_digest(rows, name):
    assert hashlib.sha256(rows[name]).hexdigest() == DIGESTS[name]


def test_transformer_gives_the_digest_that_the_paper_prints(rows):
    assert inputs.fnv1a(rows["transformer"].tobytes()) == "1935293abd55f5e5"


@pytest.mark.parametrize(
    ("counter", "key", "block"),
    [
        (0, (0, 0), "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (2**128 - 1, (2**32 - 1, 2**32 - 1), "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            0x03707344_13198A2E_85A308D3_243F6A88,
            (0xA4093822, 0x299F31D0),
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_gives_random123s_known_answers(counter, key, block):
    words = ops.philox(1, key=key, counter=counter)[0]
    assert " ".join(f"{word:08x}" for word in words) == block
