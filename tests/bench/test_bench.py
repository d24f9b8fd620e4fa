"""The benchmark measures what it says, and notices wrong bits. No test here asserts a speed."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import samebits as sb
from samebits.arrays import namespace
from samebits.bench import measure, report, timing
from samebits.bench.chart import chart
from samebits.bench.peers import numpy_peer
from samebits.bench.rows import ROWS, select
from samebits.reference import ops

SCALE = 1 / 32768
LAVAPIPE = ("--device", "lavapipe", "--scale", SCALE)


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(timing, "_BATCH_SECONDS", 0)
    monkeypatch.setattr(timing, "_ROUNDS", 1)


def test_a_run_writes_tables_json_and_a_chart(cli, tmp_path, monkeypatch):
    # A price row ignores --scale, so this one is given less work of its own.
    (price,) = select(["price-rmsnorm"])
    lighter = replace(price, work=lambda fraction, work=price.work: work(fraction / 64))
    monkeypatch.setattr("samebits.bench.rows.ROWS", [lighter if r is price else r for r in ROWS])
    rows = ["softmax*", "sum", "philox", "matmul-vector", "sha256", "price-rmsnorm"]
    code, out, _ = cli("bench", *rows, *LAVAPIPE, "--profile", "--out", tmp_path / "é x")
    assert code == 0
    run = json.loads((tmp_path / "é x/bench.json").read_text(encoding="utf-8"))
    found = {row["name"]: row for row in run["rows"]}
    assert list(found) == [row.name for row in select(rows)]
    assert (run["benchVersion"], run["peer"]["name"]) == (2, "NumPy")
    assert set(found["softmax"]["times"]) == {"call", "peer", "device", "baseline"}
    assert set(found["sum"]["times"]) == {"call", "peer", "device", "tenth"}
    assert found["sum"]["work"] == "32 KiB" and found["sum"]["tenfold"] > 0
    assert found["softmax"]["target"] is None
    price = found["price-rmsnorm"]
    assert (price["arithmetic"], price["baseline"], price["work"]) == (
        "pinned",
        "native",
        "8×4096",
    )
    assert price["dataBytes"] == 4 * 4096 * 17 <= price["peakBytes"]
    picture = "".join(ElementTree.parse(tmp_path / "é x/bench.svg").getroot().itertext())
    for name, row in found.items():
        assert row["bits"]["same"] and row["profile"]
        assert f"| {name} " in out and name in picture
    wanted = ops.philox(**select(["philox"])[0].work(SCALE).options)
    assert found["philox"]["bits"]["sha256"] == sb.digest(wanted)


def test_wrong_bits_fail_the_run(cli, tmp_path, monkeypatch):
    right = sb.softmax
    monkeypatch.setattr(
        namespace, "softmax", lambda x: right(x, order="chain" if x.device.adapter else "tree")
    )
    code, out, err = cli("bench", "softmax", "exp", *LAVAPIPE, "--out", tmp_path)
    assert code == 1 and "wrong bits on lavapipe" in err and out.count("WRONG") == 1
    assert "WRONG BITS" in (tmp_path / "bench.svg").read_text(encoding="utf-8")


def settings(**changes):
    return replace(
        measure.Settings(sb.device("lavapipe").adapter, numpy_peer(), SCALE, sb.device("cpu")),
        **changes,
    )


@pytest.mark.parametrize("witness", ["cpu", "reference"])
def test_one_wrong_bit_is_seen(monkeypatch, witness):
    (row,), how = select(["exp"]), settings(scale=5 / 8192, witness=sb.device(witness))
    bits = measure.measure(row, how).bits
    assert (bits.same, bits.against) == (True, witness)

    right, nudge = sb.exp, np.ones((5, 4096), "f4")
    nudge[2, 7] += 2**-23
    monkeypatch.setattr(namespace, "exp", lambda x: right(x) * (nudge if x.device.adapter else 1))
    assert not measure.measure(row, how).bits.same


@pytest.mark.parametrize("row", [r for r in ROWS if r.group != "price"], ids=lambda row: row.name)
def test_the_peer_does_the_same_work(row):
    work = row.work(SCALE if row.name.startswith(("matmul", "blocked")) else 1 / 2048)
    inputs = [spec.values(seed) for seed, spec in enumerate(work.inputs)]
    ours = measure._Call(sb.device("cpu"), work, inputs)
    ours()
    result = ours.result()

    theirs = numpy_peer().prepare(work, inputs)()
    if work.operation == "sha256":
        assert theirs.digest() == result.tobytes()
    elif not inputs:
        assert theirs.nbytes == result.nbytes
    else:
        unit = 2**16 if work.operation == "matmul_q16" else 1
        np.testing.assert_allclose(theirs, result / unit, rtol=1e-3, atol=1e-3)


def test_a_target_is_met_only_in_time_and_with_the_right_bits():
    row = measure.measure(select(["softmax"])[0], settings())

    def taking(seconds, **changes):
        times = {name: timing.Timing(1, 1, 1, 1, 1) for name in row.times}
        times["call"] = timing.Timing(seconds, 0, 9, 1, 1)
        return replace(row, times=times, target=1.5, **changes)

    assert taking(1.5).met and not taking(1.51).met
    assert not taking(1, bits=replace(row.bits, same=False)).met
    assert "| 0.50× | 0.67× missed |" in report.tables(settings(), [taking(2)])

    hostile = settings(adapter=replace(settings().adapter, device="<script>\x1b[2J"))
    assert "\x1b" not in report.tables(hostile, [row])
    assert "<script>" in ElementTree.fromstring(chart(hostile, [taking(2)]))[0].text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["matmull"], "no row or group matches 'matmull'"),
        (["--scale", "0"], "above 0"),
        (["--scale", "nan"], "above 0"),
        (["--device", "cpu"], "needs an adapter"),
        (["--device", "tpu"], "no device matches"),
    ],
)
def test_wrong_usage_is_named(cli, arguments, message):
    code, out, err = cli("bench", *arguments)
    assert (code, out) == (2, "") and message in err
