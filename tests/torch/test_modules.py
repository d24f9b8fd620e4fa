"""Layers and optimisers that OpInfo has no samples for, beside torch's CPU."""

import copy
from functools import partial

import pytest
import torch
from torch import nn

import samebits.torch as sbt

pytestmark = pytest.mark.filterwarnings("ignore:a tensor that torch drew")


@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.LSTM(4, 3, bidirectional=True),
        lambda: nn.GRU(4, 3, num_layers=2),
        lambda: nn.RNN(4, 3),
        lambda: nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True),
        lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval(),
        lambda: nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 3, 2)),
        lambda: nn.BatchNorm1d(2),
    ],
)
def test_a_layer_gives_torch_s_values_gradients_and_buffers(layer):
    sbt.use("reference")
    torch.manual_seed(0)
    model, x, found = layer(), torch.randn(3, 2, 4), []
    for device in ("samebits", "cpu"):
        there = copy.deepcopy(model).to(device)
        y = there(x.to(device))
        y = y[0] if isinstance(y, tuple) else y
        y.sin().sum().backward()
        found.append([y, *there.buffers(), *(weight.grad for weight in there.parameters())])
    torch.testing.assert_close(*found, check_device=False)


_OPTIMIZERS = "Adadelta Adafactor Adagrad Adam Adamax ASGD NAdam RAdam RMSprop Rprop SGD"


@pytest.mark.parametrize(
    "optimizer",
    [
        *(getattr(torch.optim, name) for name in _OPTIMIZERS.split()),
        partial(torch.optim.AdamW, foreach=False, amsgrad=True),
        partial(torch.optim.AdamW, fused=True),
        partial(torch.optim.Adam, fused=True, amsgrad=True, maximize=True, weight_decay=0.1),
        partial(torch.optim.SGD, fused=True, momentum=0.9, nesterov=True, weight_decay=0.1),
    ],
)
def test_an_optimiser_takes_torch_s_steps(optimizer):
    sbt.use("reference")
    found = []
    for device in ("samebits", "cpu"):
        weight = nn.Parameter(torch.tensor([[1.0, -2.0], [0.5, 3.0]], device=device))
        stepper = optimizer([weight], lr=0.1)
        for _ in range(3):
            stepper.zero_grad(set_to_none=False)
            weight.square().sum().backward()
            nn.utils.clip_grad_value_(weight, 3)
            stepper.step()
        found.append(weight)
    torch.testing.assert_close(*found, check_device=False)
