"""The pool, the order of work, and programs that are bound once."""

import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import samebits as sb
from samebits.plan import Binding, Buffer, Dispatch
from samebits.runtime.executable import share_by_liveness
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import agree_on_every_flavour
from tests.values import assert_same_bits, floats


def test_a_loop_reuses_its_memory_and_frees_it(fresh):
    x = sb.asarray(floats(1, (4, 4096)), device=fresh)
    x = sb.softmax(x + x)
    x = sb.softmax(x + x)
    before = fresh.memory()
    for _ in range(40):
        x = sb.softmax(x + x)
    assert fresh.memory() == before
    del x
    fresh.trim()
    assert fresh.memory().held == fresh.memory().used <= before.used - 4 * 64 * 256


def test_growing_shapes_do_not_pile_up(fresh):
    for size in range(1, 40):
        fresh._stream.pool.lease(size << 20)
    assert fresh.memory().held <= 1.5 * fresh.memory().peak


def test_a_loop_over_many_sizes_comes_to_keep_its_blocks(fresh):
    def serials(sizes):
        return [fresh._stream.pool.lease(size << 20).block.serial for size in sizes]

    rounds = [serials([32, 24, 16, 12, 8]) for _ in range(4)]
    assert rounds[0] != rounds[1] and rounds[2] == rounds[3]
    for _ in range(3):
        serials(range(1, 33))
    assert fresh.memory().held <= 4 * fresh.memory().peak


def test_an_array_that_dies_in_a_cycle_leaves_a_usable_block(fresh):
    values = floats(1, (300,))
    cycle = [sb.asarray(values, device=fresh)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert fresh.memory().used == 0
    assert_same_bits(sb.asarray(values, device=fresh), values)


def test_queued_work_outlives_its_inputs(fresh):
    values = [floats(seed, (300,)) for seed in range(100)]
    # Each upload takes the block of the one before, which a queued dispatch has yet to read.
    results = [sb.asarray(x, device=fresh) * 2 for x in values]
    fresh.trim()
    assert_same_bits(np.array(results), np.array(values) * 2)


def test_heavy_work_starts_at_once_and_light_work_waits_for_a_batch(fresh, monkeypatch):
    monkeypatch.setattr("samebits.runtime.stream._HEAVY_BYTES", 16384)
    for size, submits in ((100, 0), (4096, 3)):
        x = sb.asarray(floats(1, (size,)), device=fresh)
        np.asarray(-x)
        for _ in range(1 + 2 + 4):
            x = -x
        assert fresh._stream._submits == submits
        assert_same_bits(x, -floats(1, (size,)))


@pytest.mark.parametrize("name", ["sum", "matmul", "layernorm", "attention"])
@pytest.mark.parametrize("word", [0, 0xFFFFFFFF])
def test_no_result_depends_on_what_its_memory_held(fresh, soil, name, word):
    soil(fresh, word)
    agree_on_every_flavour(fresh, name, seed=1, rounds=1)


def test_an_array_is_surveyed_once_for_each_way_that_it_is_read(fresh):
    def surveys(work):
        return sum(d.module.startswith("survey") for d in fresh.stopwatch(work).dispatches)

    values = floats(1, (96, 96))
    w = sb.asarray(values, device=fresh)
    assert surveys(lambda: w @ w) == 0
    assert surveys(lambda: (w + w) @ w) == 1


def test_a_survey_is_not_reused_for_another_shape_or_side(swiftshader):
    # This adapter flushes subnormals, and the only one lies in another band each time.
    values = np.zeros((96, 96), "f4")
    values[70, 3] = 1e-39
    x = sb.asarray(values, device=GpuDevice(Stream(swiftshader), "auto"))
    on_cpu = sb.asarray(values, device="cpu")
    for rows in (96, 48, 192):
        left, right = floats(2, (20, rows)), floats(3, (96 * 96 // rows, 20))
        assert_same_bits(x.reshape(rows, -1) @ right, on_cpu.reshape(rows, -1) @ right)
        assert_same_bits(left @ x.reshape(rows, -1), left @ on_cpu.reshape(rows, -1))


def test_running_out_of_memory_is_an_error_that_can_be_survived(fresh):
    fresh._stream.pool.capacity = 5 << 19
    kept = [sb.uniform(1 << 18, key=(n, 0), device=fresh) for n in range(2)]
    with pytest.raises(sb.SamebitsError, match="out of memory: it cannot hold 1,048,576 bytes"):
        kept[0] + kept[1]
    del kept[1]
    assert_same_bits(kept[0] + kept[0], np.asarray(kept[0]) * 2)


def test_an_array_past_32_bit_strides_is_refused_whatever_the_adapter_offers(lavapipe):
    stream = Stream(lavapipe)
    stream.pool.largest = 1 << 50
    with pytest.raises(sb.SamebitsError, match="cannot hold an array of 17,179,869,184 bytes"):
        sb.uniform(1 << 32, key=(0, 0), device=GpuDevice(stream, "auto"))


def test_threads_share_a_device(one_gpu):
    def work(seed, device=one_gpu):
        x = sb.asarray(floats(seed, (20, 20)), device=device)
        for _ in range(10):
            x = sb.softmax(x @ x) * 9
        return sb.digest(x)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(12))) == [work(seed, "cpu") for seed in range(12)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_to_spawn(one_gpu):
    x = sb.asarray([1.0], device=one_gpu)

    def child():
        with pytest.raises(sb.SamebitsError, match="spawn"):
            np.asarray(x)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0


def test_a_compiled_program_runs_on_new_data_in_the_same_memory(fresh):
    weight = floats(1, (48, 48))

    def six_layers(y):
        for _ in range(6):
            y = sb.softmax(y @ weight)
        return y

    compiled = sb.compile(lambda x: six_layers(sb.asarray(x, device=fresh)))
    compiled(floats(0, (5, 48)))
    before = fresh.memory()
    for seed, flavour in enumerate(["ordinary", "sprinkled", "peaked", "ordinary"]):
        values = floats(seed, (5, 48), flavour)
        wanted = six_layers(sb.asarray(values, device="reference"))
        assert_same_bits(compiled(values), wanted, flavour)
    assert fresh.memory() == before


def test_buffers_share_a_slot_only_if_their_lives_do_not_overlap():
    rng = np.random.default_rng(2)
    buffers = {str(n): Buffer(str(n), 4 << int(rng.integers(6))) for n in range(60)}
    steps = [[str(n) for n in rng.choice(6, 3, replace=False) + at] for at in range(55)]
    dispatches = [
        Dispatch("", "", (1, 1, 1), (1, 1, 1), tuple(Binding(0, 0, n, 0, 4, "storage") for n in s))
        for s in steps
    ]
    slots, sizes = share_by_liveness(dispatches, buffers)
    assert len(sizes) < len(slots) / 3
    assert all(buffers[name].size <= sizes[slot] for name, slot in slots.items())
    for at in range(len(steps)):
        alive = set().union(*steps[: at + 1]) & set().union(*steps[at:])
        assert len({slots[name] for name in alive}) == len(alive)
