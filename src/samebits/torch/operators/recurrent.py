"""One step of an LSTM or a GRU, after its products. The `kept` gates are for the gradient."""

import torch

from samebits.torch.operators.declaring import composite
from samebits.torch.storage import Tensor

aten = torch.ops.aten


def _biased(x: Tensor, bias: Tensor) -> Tensor:
    return x if bias is None else x + bias


@composite("_thnn_fused_lstm_cell")
def _lstm(x: Tensor, h: Tensor, cell: Tensor, x_bias: Tensor, h_bias: Tensor) -> tuple[Tensor, ...]:
    enter, forget, new, leave = (_biased(x, x_bias) + _biased(h, h_bias)).chunk(4, 1)
    enter, forget, new, leave = kept = (
        enter.sigmoid(),
        forget.sigmoid(),
        new.tanh(),
        leave.sigmoid(),
    )
    cell = forget * cell + enter * new
    return leave * cell.tanh(), cell, torch.cat(kept, 1)


@composite("_thnn_fused_lstm_cell_backward_impl")
def _lstm_backward(
    of_h: Tensor, of_cell: Tensor, before: Tensor, after: Tensor, kept: Tensor, has_bias: bool
) -> tuple[Tensor, ...]:
    enter, forget, new, leave = kept.chunk(4, 1)
    of_h, squashed = torch.zeros_like(after) if of_h is None else of_h, after.tanh()
    of_cell = _biased(aten.tanh_backward(of_h * leave, squashed), of_cell)
    gates = [
        aten.sigmoid_backward(of_cell * new, enter),
        aten.sigmoid_backward(of_cell * before, forget),
        aten.tanh_backward(of_cell * enter, new),
        aten.sigmoid_backward(of_h * squashed, leave),
    ]
    of_gates = torch.cat(gates, 1)
    return of_gates, of_cell * forget, of_gates.sum(0) if has_bias else None


@composite("_thnn_fused_gru_cell")
def _gru(x: Tensor, h: Tensor, old: Tensor, x_bias: Tensor, h_bias: Tensor) -> tuple[Tensor, ...]:
    x, h = _biased(x, x_bias).chunk(3, 1), _biased(h, h_bias).chunk(3, 1)
    reset, stay = (x[0] + h[0]).sigmoid(), (x[1] + h[1]).sigmoid()
    new = (x[2] + reset * h[2]).tanh()
    return new + stay * (old - new), torch.cat([reset, stay, new, old, h[2]], 1)


@composite("_thnn_fused_gru_cell_backward")
def _gru_backward(grad: Tensor, kept: Tensor, has_bias: bool) -> tuple[Tensor, ...]:
    reset, stay, new, old, h = kept.chunk(5, 1)
    of_new = aten.tanh_backward(grad * (1 - stay), new)
    gates = (
        aten.sigmoid_backward(of_new * h, reset),
        aten.sigmoid_backward(grad * (old - new), stay),
    )
    of_x, of_h = torch.cat([*gates, of_new], 1), torch.cat([*gates, of_new * reset], 1)
    return of_x, of_h, grad * stay, *(x.sum(0) if has_bias else None for x in (of_x, of_h))
