"""From a wgpu-py program to a suite: `running` it with the `hook`, and `following` its journal."""
