"""Writes sentence.npz: "Same bits, everywhere." as the inputs of Xenova/all-MiniLM-L6-v2."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
tokenizer.no_padding()
ids = np.int64([tokenizer.encode("Same bits, everywhere.").ids])
np.savez(
    Path(__file__).with_name("sentence.npz"),
    input_ids=ids,
    attention_mask=np.ones_like(ids),
    token_type_ids=np.zeros_like(ids),
)
