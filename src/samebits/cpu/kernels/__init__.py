"""The kernels. Each is compiled and tested on its first use, once for each instruction set."""
