"""`numerics` 1: the arithmetic, files and tokens of release 0.1.0. None of them may change."""
