"""The array library. Its functions check their arguments, and apply primitives on a device."""
