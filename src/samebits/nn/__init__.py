"""The layers of neural networks, in the definitions that are accurate and quick to split."""

from samebits.nn.activations import *  # noqa: F403
from samebits.nn.attending import *  # noqa: F403
from samebits.nn.convolving import *  # noqa: F403
from samebits.nn.gates import *  # noqa: F403
from samebits.nn.pooling import *  # noqa: F403
from samebits.nn.rows import *  # noqa: F403
from samebits.nn.weighted import *  # noqa: F403
