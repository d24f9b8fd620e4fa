"""The PyTorch device "samebits", which importing this registers. See docs/pytorch.md."""

from samebits.extras import extra

extra("torch", "torch")

from samebits.torch.log import Log  # noqa: E402
from samebits.torch.recording import use  # noqa: E402
from samebits.torch.registering import register  # noqa: E402
from samebits.torch.state import digest  # noqa: E402

__all__ = ["Log", "digest", "use"]

register()
