"""The library's arrays and torch's own tensors, passed each way."""

import numpy as np
import pytest
import torch

import samebits as sb
from samebits.dtypes import NAMES
from samebits.reference.samples import scalars


@pytest.mark.parametrize("dtype", NAMES, ids=NAMES.get)
def test_every_type_goes_to_torch_and_back(dtype):
    x = sb.asarray(np.resize(scalars(dtype), (3, 5)), device="reference").T[::-1]
    for tensor in (torch.as_tensor(x), torch.from_dlpack(x)):
        assert (tensor.dtype, tensor.shape) == (getattr(torch, NAMES[dtype]), x.shape)
        for back in (sb.asarray, sb.from_dlpack):
            assert sb.digest(back(tensor, device="reference")) == sb.digest(x)
