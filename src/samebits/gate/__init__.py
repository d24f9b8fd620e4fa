"""The gate, which holds samebits to its pins, and the maintainer's means to write those."""
