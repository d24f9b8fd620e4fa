"""Writes the example's keys beside this file, and the same keys as NumPy sorts them."""

import hashlib
from pathlib import Path

import numpy as np

keys = np.frombuffer(hashlib.shake_128(b"radix sort").digest(4000), "<u4").copy()
keys[::50] = keys[1]
keys[2:4] = 0, 0xFFFFFFFF
np.save(Path(__file__).with_name("keys.npy"), keys)
np.save(Path(__file__).with_name("sorted.npy"), np.sort(keys))
