"""The device behaves as CUDA does, where torch's CPU is the witness."""

import copy
import io
import pickle
import sys
import threading
import warnings
from contextlib import suppress

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import samebits.torch as sbt
from samebits.resources import ROOT
from samebits.torch import calls, recording
from samebits.torch.recording import recorder

ON = "samebits"


def counting(*shape, device=ON):
    return torch.arange(torch.Size(shape).numel(), device=device).float().view(shape)


def through_a_transpose(x):
    x.t()[1].mul_(-2)


def through_a_diagonal(x):
    x.diagonal().add_(x[0, :3].clone())


def through_two_views(x):
    rows, flat = x[1:], x.view(-1)
    rows[:, ::2] = 7
    flat[5:9].neg_()
    return rows


def by_index_and_mask(x):
    x[torch.tensor([2, 0, 2]), 1] = 5
    x[x > 9] = -1
    x[x < 0] += torch.tensor([1.0, 2.0], device=x.device)
    return x[x > 3]


def into_an_out(x):
    out = torch.empty(0, device=x.device)
    torch.add(x[0], x[1], out=x[2])
    return torch.mm(x, x.T, out=out)


def but_not_a_clone(x):
    y, z = x.clone(), x.detach()
    y += 1
    z *= 2
    return y


def through_data_and_set(x):
    y = torch.empty(0, device=x.device).set_(x.untyped_storage(), 2, (2, 2), (4, 1))
    y.data.zero_()
    x.unsqueeze_(0).transpose_(1, 2)


def as_another_type(x):
    x.view(torch.int32)[0].add_(1 << 23)
    return x.view(torch.uint8)


def after_resizing(x):
    return x.resize_(5, 4)[:3]


def with_strides_kept(x):
    return (x.T * 2).T.view(-1), x.T.clone(), x[None, None].to(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    "program",
    [
        through_a_transpose,
        through_a_diagonal,
        through_two_views,
        by_index_and_mask,
        into_an_out,
        but_not_a_clone,
        through_data_and_set,
        as_another_type,
        after_resizing,
        with_strides_kept,
    ],
)
def test_views_and_writes_alias_as_in_torch(program):
    for _ in range(2):  # Traced, and then looked up.
        ours, theirs = counting(3, 4), counting(3, 4, device="cpu")
        results = [program(ours), ours[:3]], [program(theirs), theirs[:3]]
        torch.testing.assert_close(*results, rtol=0, atol=0, check_device=False)


def test_tensors_and_parameters_are_ordinary():
    model = nn.Linear(2, 2)
    nn.init.ones_(model.weight), nn.init.ones_(model.bias)
    weight = model.weight
    assert model.to(ON, non_blocking=True).weight is weight
    assert (type(weight), weight.device) == (nn.Parameter, torch.device("samebits:0"))
    assert repr(weight.data[0]) == "tensor([1., 1.], device='samebits:0')"
    assert weight.to("cpu", non_blocking=True).tolist() == [[1, 1], [1, 1]]
    assert torch.tensor([0.1], dtype=torch.float64).to(ON, torch.float32).item() == pytest.approx(
        0.1
    )


@pytest.mark.parametrize("size", [3, 1 << 18])
def test_a_tensor_does_not_follow_the_host_memory_that_it_came_from(size):
    host = torch.ones(size)
    x = host.to(ON)
    host.zero_()
    x.cpu().zero_()
    assert (x + 1).sum().item() == 2 * size


def saved_and_loaded(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("copied", [saved_and_loaded, copy.deepcopy])
def test_a_copy_keeps_values_devices_and_sharing(copied):
    x = counting(3, 4) * 2
    given = {"x": x, "row": x[1], "empty": x[:0].clone(), "flags": x > 3, "half": x.bfloat16()}
    again = copied(given)
    torch.testing.assert_close(again, given, rtol=0, atol=0)
    again["row"].zero_()
    assert (again["x"].sum().item(), x.sum().item()) == (88, 132)


def test_a_saved_tensor_opens_on_the_cpu_and_the_other_way_round():
    x = counting(2, 3)
    assert saved_and_loaded(x, map_location="cpu").equal(x.cpu())
    assert saved_and_loaded(x.cpu(), map_location=ON).equal(x)
    assert pickle.loads(pickle.dumps(x)).equal(x)


def test_a_storage_can_be_made_and_moved():
    storage = torch.UntypedStorage([1, 2, 3]).to(device=torch.device(ON))
    assert (storage.device.type, storage.cpu().tolist()) == (ON, [1, 2, 3])
    assert storage.new().nbytes() == 0 and torch.UntypedStorage(5, device=ON).nbytes() == 5


def test_safetensors_keeps_the_values(tmp_path):
    from safetensors.torch import load_file, save_file

    given = {"a": counting(2, 3), "b": counting(2, 3) + 1}
    save_file(given, tmp_path / "weights")
    assert sbt.digest(load_file(tmp_path / "weights")) == sbt.digest(given)


def test_a_digest_covers_names_types_shapes_and_values():
    x = torch.zeros(2, 3, device=ON)
    others = [{"b": x}, {"a": x.int()}, {"a": x.T}, {"a": -x}, {"a": x, "b": x[:0]}, {"a": x}]
    assert len(set(map(sbt.digest, others))) == len(others)
    assert sbt.digest({"a": x}) == sbt.digest({"a": x.cpu()})
    with pytest.raises(TypeError, match="a dict of tensors"):
        sbt.digest({"a": 1})


def test_a_seed_gives_philox_by_key_and_position():
    import samebits as sb

    torch.manual_seed(5 << 32 | 7)
    first, second = torch.rand(2, 5, device=ON), torch.randn(9, device=ON)
    assert (sb.uniform((2, 5), key=(7, 5), device="cpu") == first.cpu().numpy()).all()
    assert (sb.normal(9, key=(7, 5), counter=1 << 64, device="cpu") == second.cpu().numpy()).all()


def test_the_count_of_draws_carries():
    torch.samebits.set_rng_state(torch.tensor([0] * 16 + [255] * 4 + [0] * 4, dtype=torch.uint8))
    torch.rand(1, device=ON)
    assert torch.samebits.get_rng_state().tolist()[16:] == [0, 0, 0, 0, 1, 0, 0, 0]


def test_a_generator_keys_a_draw_and_leaves_the_stream_alone():
    before = torch.samebits.get_rng_state()
    a, b, c = (
        torch.randn(4, device=ON, generator=torch.Generator().manual_seed(n)) for n in (1, 1, 2)
    )
    assert a.equal(b) and not a.equal(c) and torch.samebits.get_rng_state().equal(before)


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda x: x.uniform_(2, 4), 3, 3**-0.5),
        (lambda x: x.normal_(1, 2), 1, 2),
        (lambda x: x.bernoulli_(0.2), 0.2, 0.4),
        (lambda x: x.exponential_(2), 0.5, 0.5),
        (lambda x: x.random_(1, 7), 3.5, 1.708),
        (lambda x: nn.init.trunc_normal_(x, a=-1, b=1), 0, 0.5396),
        (lambda x: nn.functional.dropout(x, 0.2), 1, 0.5),
        (lambda x: torch.randperm(len(x), device=ON)[:5000] / len(x), 0.5, 12**-0.5),
        (lambda x: x.new_tensor([1, 0, 3]).multinomial(len(x), True), 1.5, 0.866),
        (lambda x: x.new_tensor([1, 0, 3]).expand(len(x), 3).multinomial(1), 1.5, 0.866),
    ],
)
def test_draws_have_their_distribution(draw, mean, deviation):
    torch.manual_seed(0)
    x = draw(torch.ones(20_000, device=ON)).cpu().double()
    assert [x.mean(), x.std()] == pytest.approx([mean, deviation], abs=0.03 * deviation)


def test_checkpointing_draws_the_same_dropout_again():
    found = []
    for run in (lambda f, x: f(x), lambda f, x: checkpoint(f, x, use_reentrant=False)):
        torch.manual_seed(0)
        x = counting(40).requires_grad_()
        run(lambda x: nn.functional.dropout(x, 0.5).square(), x).sum().backward()
        found.append(x.grad)
    assert found[0].equal(found[1]) and 0 < found[0].count_nonzero() < 39


def test_weights_that_the_cpu_drew_give_a_warning_unless_they_are_replaced():
    x = counting(2, 8)
    with pytest.warns(UserWarning, match="drew at random on the CPU"):
        nn.Linear(8, 8).to(ON)(x).tolist()
    weights = {"weight": torch.rand(8, 8), "bias": torch.ones(8)}
    before, after = nn.Linear(8, 8), nn.Linear(8, 8).to(ON)
    with warnings.catch_warnings(action="error"):
        for model in (before, after):
            model.load_state_dict(weights)
            model.to(ON)(x).tolist()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (torch.linalg.svd, NotImplementedError, "has no aten::_linalg_svd"),
        (torch.i0, NotImplementedError, "has no aten::i0"),
        (lambda x: x.double(), NotImplementedError, "has no torch.float64"),
        (lambda x: x + torch.ones(3), RuntimeError, "on the same device"),
        (lambda x: x @ x[:2], RuntimeError, "same reduction dim"),
        (lambda x: x[0].add_(x), RuntimeError, "doesn't match the broadcast shape"),
        (lambda x: x.long().mul_(0.5), RuntimeError, "can't be cast"),
        (lambda x: x[0].expand(2, 3).add_(1), RuntimeError, "more than one element"),
        (lambda x: x[torch.tensor([3])].tolist(), IndexError, "index is out of range"),
        (lambda x: nn.functional.embedding(-x.long(), x).tolist(), IndexError, "out of range"),
        (lambda x: nn.functional.nll_loss(x, x[1].long()).item(), IndexError, "its classes"),
        (lambda x: (1 // x.long()).tolist(), RuntimeError, "ZeroDivisionError"),
        (lambda x: (x - 1).multinomial(1).tolist(), RuntimeError, "probability"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(call, error, message):
    x = counting(3, 3)
    with pytest.raises(error, match=message):
        call(x)
    assert x.sum().item() == 36


def test_numbers_that_change_are_inputs_and_keep_their_values():
    x, seen = counting(4), []
    torch.samebits.synchronize()
    for step, (a, b) in enumerate([(2, 2), (3, 3), (4, 4), (5, 0.5), (-0.0, 6), (2, 2), (7, 8)]):
        y = (x * float(a)).add(x, alpha=b).sub(1.5).clamp(max=40.0 - step)
        assert y.cpu().equal((x.cpu() * a + x.cpu() * b - 1.5).clamp(max=40 - step))
        seen.append(recorder.graphs)
    assert seen[1] == seen[2] and seen[3] == seen[-1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_a_float_that_changes_is_not_traced_again(monkeypatch, dtype):
    def results(x, number):
        y = x.float() + 0
        return (
            x * number,
            x / number,
            (x + 2.0) - number,
            y.add_(2.0, alpha=number),
            y.addcmul(y, y, value=number),
        )

    x = counting(4).to(dtype)
    results(x, 1.0), results(x, 0.5)
    monkeypatch.setattr(calls, "_trace", None)
    for number in (1.0, 2.0, -0.0, 0.25, float("inf"), float("nan")):
        expected = results(x.cpu(), number)
        ours = results(x, number)
        torch.testing.assert_close(
            [y.cpu() for y in ours], expected, rtol=0, atol=0, equal_nan=True
        )


def test_slices_of_a_data_set_on_the_device_share_a_graph():
    data, seen = counting(40, 3).cpu().to(ON), []
    for start in range(0, 40, 4):
        assert data[start : start + 4, 1].sum().item() == 12 * start + 22
        seen.append(recorder.graphs)
    assert seen[2] == seen[-1]


def test_a_loop_that_reads_nothing_is_still_cut_into_steps():
    weight, seen = torch.ones(3, device=ON, requires_grad=True), []
    for _ in range(6):
        weight.square().sum().backward()
        with torch.no_grad():
            weight -= 0.25 * weight.grad
        weight.grad = None
        seen.append((recorder.graphs, recorder.calls))
    assert seen[2] == seen[-1] and weight.tolist() == [2**-6] * 3


def test_an_interrupt_at_any_line_of_recording_spoils_nothing():
    x, y = counting(3), counting(3) * 10
    for lines in range(80):
        torch.samebits.synchronize()
        left = iter(range(lines))

        def interrupt(frame, event, _, left=left):
            if frame.f_code.co_filename != recording.__file__:
                return None
            if event == "line" and next(left, None) is None:
                raise KeyboardInterrupt
            return interrupt

        earlier = y + 1
        sys.settrace(interrupt)
        with suppress(KeyboardInterrupt):
            torch.addcmul(x, y, x, value=3)
        sys.settrace(None)
        assert (y - earlier * 2 + x).tolist() == [-2, -11, -20]
    assert next(left, None) is not None


def test_threads_share_the_device():
    found = {}

    def work(n):
        x = torch.zeros(3, device=ON)
        found[n] = [x.add_(n).sum().item() for _ in range(30)]

    threads = [threading.Thread(target=work, args=[n]) for n in (1, 2, 3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert found == {n: [3 * n * step for step in range(1, 31)] for n in (1, 2, 3)}


def test_tensors_follow_to_another_device():
    x = counting(3).exp()
    sbt.use("reference")
    assert torch.samebits.get_device_name() == "reference"
    assert (x - counting(3).exp()).tolist() == [0, 0, 0]


def test_a_loader_may_pin_its_batches():
    loader = torch.utils.data.DataLoader(torch.arange(6), 3, pin_memory=True)
    assert [x.to(ON, non_blocking=True).sum().item() for x in loader] == [3, 12]


def test_autocast_stays_off():
    with pytest.warns(UserWarning, match="autocast"), torch.autocast(ON):
        assert (counting(2, 2) @ counting(2, 2)).dtype == torch.float32


def test_the_example_in_the_docs():
    page = (ROOT / "docs" / "pytorch.md").read_text(encoding="utf-8")
    exec(page.partition("```python")[2].partition("```")[0], {})
