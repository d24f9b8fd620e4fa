"""Writes the flock's first positions and velocities beside this file."""

import hashlib
from pathlib import Path

import numpy as np

words = np.frombuffer(hashlib.shake_128(b"flock").digest(32 * 16), "<u4").reshape(32, 4)
birds = (words >> 8) / 2**24 - [0, 0, 0.5, 0.5]
np.save(Path(__file__).with_name("birds.npy"), birds.astype("<f4"))
