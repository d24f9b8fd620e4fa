"""A suite's file: as people save it, and with each mistake refused at its line."""

import json
import shutil
import unicodedata
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

from samebits.cases.user import check_suite, load_suite, read_data
from samebits.errors import InputError
from samebits.resources import ROOT

STORED = Path(__file__).with_name("v1")


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "Zoë's suite (2)"))


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def test_a_version_1_suite_still_matches_its_pins():
    suite = check_suite(STORED)
    assert suite.pins.document() == json.loads((STORED / "suite.pins.json").read_bytes())
    assert [case.name for case in suite.cases if case.reference] == [
        "stored:short",
        "stored:general",
    ]
    assert {Path(name).name for name in suite.files} == {
        "kernels.wgsl",
        "floats.wgsl",
        "numbers.npy",
    }


@pytest.mark.parametrize(
    "path", [STORED, ROOT / "examples/radix_sort", ROOT / "src/samebits/cases/user/starter"]
)
def test_the_schema_accepts_our_suites(path):
    text = (path / "suite.yaml").read_text(encoding="utf-8").replace("2e-3", "0.002")
    schema = json.loads((ROOT / "schemas/suite.schema.json").read_bytes())
    jsonschema.validate(yaml.safe_load(text), schema)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_change_nothing(folder, encoding):
    for path in (folder / "suite.yaml", folder / "suite.pins.json", *folder.glob("*.wgsl")):
        text = path.read_text(encoding="utf-8").replace("\n", "\r\n")
        path.write_bytes(text.encode(encoding if path.suffix == ".yaml" else "utf-8-sig"))
    assert check_suite(folder).pins == check_suite(STORED).pins


def test_a_path_with_accents_and_backslashes_gives_one_plan_however_it_is_spelt(folder):
    plans = set()
    for form in ("NFC", "NFD"):
        shutil.copytree(STORED, here := folder / form)
        (here / "sub").mkdir()
        shutil.copy(STORED / "kernels.wgsl", here / "sub" / unicodedata.normalize(form, "é 1.wgsl"))
        edit(here / "suite.yaml", "wgsl: kernels.wgsl", "wgsl: .\\sub\\é 1.wgsl")
        plans.add(load_suite(here).cases["stored:short"].plan)
    assert [plan.modules[0].name for plan in plans] == ["sub/é 1.wgsl"]


@pytest.mark.parametrize("name", ["2026-01-02", "010", "no", "1.50", "a\u200db"])
def test_a_name_that_looks_like_another_value_stays_as_written(folder, name):
    edit(folder / "suite.yaml", "name: short", f"name: {name}")
    assert f"stored:{name}" in load_suite(folder).cases


@pytest.mark.parametrize("sixteen", ["016", "+16", "0b1_0000", "0o20", "0X10"])
def test_numbers_are_read_as_yaml_1_2_reads_them(folder, sixteen):
    edit(folder / "suite.yaml", "0x10", sixteen)
    check_suite(folder)


def test_a_suite_is_named_for_its_folder_until_it_is_pinned(folder):
    edit(folder / "suite.yaml", "suite: stored\n", "")
    assert check_suite(folder).pins == check_suite(STORED).pins
    (folder / "suite.pins.json").unlink()
    assert "Zoë's suite (2):short" in load_suite(folder).cases


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version: 1", "version: 3", "upgrade"),
        ("entry: add", "entyr: add", "did you mean 'entry'"),
        ("entry: add", "entry: ad", "did you mean 'add'"),
        ("entry: add", "wgsl: again.wgsl", "already a key at line 6"),
        ("entry: add", "entry: add: x", "not valid YAML"),
        ("    entry: add", "\tentry: add", "not valid YAML"),
        ("entry: add", "entry: *nothing", "no anchor"),
        ("entry: add", "entry: !!python/name:os.system x", "no YAML tags"),
        ("entry: add", "entry: \x1b[0m", "control character"),
        ("entry: add", f"entry: {'[' * 100_000}", "nest"),
        ("wgsl: kernels.wgsl", "wgsl: missing.wgsl", "there is no file"),
        ("wgsl: kernels.wgsl", "wgsl: .", "there is no file"),
        ("workgroups: [1]", "workgroups: [0]", "from 1 to"),
        ("workgroups: [1]", "workgroups: [1, 1, 1, 1]", "1 to 3 items"),
        ("workgroups: [1]", "workgroups: [1.5]", "whole number"),
        ("STEP: -2", "STEPS: -2", "did you mean 'STEP'"),
        ("STEP: -2", "STEP: two", "must be a number"),
        ("STEP: -2", 'STEP: -2, "5": 1', "already given"),
        ("i32: [-1,", "u32: [-1,", "from 0 to 4294967295"),
        ("0x10]", "0x80000000]", "to 2147483647"),
        ("f32: [1.5,", "f32: [1e39,", "too large for an f32"),
        ("i32: [-1, 0, 1, 0x10]", "i32: []", "1 or more items"),
        ("output: 16,", "output: 14,", "a multiple of 4"),
        ("output: 16,", "output: 20,", "`expect` has 16 bytes"),
        ("output: 16,", "output: 16, zeros: 16,", "exactly one of"),
        ("expect: scaled.bin", "expect: [1, 2]", "the numbers' type"),
        ("zeros: 512", "zeros: 0x100000000", "to 1073741824"),
        ("{u32: [3]}", "{u32: [3], expect: scaled.bin}", "only an output is compared"),
        ("name: general", "name: short", "another case has this name"),
        ("contract: integer", "contract: oracle", "is not a contract"),
        ("max_steps: 100000", "wgsl: kernels.wgsl", "not a key of a case with `passes`"),
        ("max_steps: 100000", "features: [subgroups]", "has no features"),
        ("file: numbers.npy", "file: suite.pins.npy", "there is no file"),
        ("bind: [numbers,", "bind: [number,", "did you mean 'numbers'"),
        ("bind: [numbers,", "bind: [scratch,", "share the buffer"),
        ("bind: [numbers,", "bind: [numbers, numbers,", "3 buffers are given"),
        ("offset: 256, size", "offset: 128, size", "a multiple of 256"),
        ("size: 16", "size: 260", "from 4 to 256"),
        (', "1.0": factor', "", "no buffer is bound to `factor`"),
        ('"1.0": factor', '"1.1": factor', "no group 1, binding 1"),
        ("shape: [2, 2]", "shape: [9, 9]", "only 64 words"),
        ("      - scratch", "      - numbers", "no pass can write"),
        ("{output: 8}]", "{output: 8, expect: {f32: [1, 2]}}]", "a control promises nothing"),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_a_mistake_is_refused_with_its_line(folder, old, new, cause):
    path = folder / "suite.yaml"
    line = path.read_text(encoding="utf-8").partition(old)[0].count("\n") + 1
    edit(path, old, new)
    with pytest.raises(InputError) as raised:
        load_suite(path)
    assert str(raised.value).startswith(f"{path}:{line}: ")
    assert cause in str(raised.value)


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(60))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", ":1: a suite needs `cases`"),
        (b"cases: []", ":1: `cases` must be a list of 1 or more"),
        (b"- name: x", ":1: a suite must be a map"),
        (
            b"cases:\n  - name: x\n    wgsl: k.wgsl",
            ":2: a case without `passes` needs `workgroups`",
        ),
        (b"cases: [1]\n---\ncases: [2]", ":3: a suite is one YAML document"),
        (b"\n# caf\xe9", ":2: this is not UTF-8"),
        (ALIASES.encode(), ":22: this holds over"),
    ],
)
def test_a_file_that_is_no_suite(tmp_path, data, cause):
    (tmp_path / "suite.yml").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        load_suite(tmp_path)


@pytest.mark.parametrize(
    ("declared", "used", "given", "bound"),
    [
        ([0, 1, 2], [0, 1], 2, {0: "0", 1: "1"}),
        ([0, 1, 2], [0, 2], 2, {0: "0", 2: "1"}),
        ([0, 1, 2], [0, 2], 3, {0: "0", 2: "2"}),
        ([0, 2, 5], [0, 5], 3, {0: "0", 5: "2"}),
        ([0, 2], [0, 2], 3, {0: "0", 2: "2"}),
    ],
)
def test_a_list_binds_in_binding_order(tmp_path, declared, used, given, bound):
    text = "".join(f"@group(0) @binding({n}) var<storage, read_write> b{n}: u32;" for n in declared)
    body = "".join(f"b{n} = 1;" for n in used)
    (tmp_path / "k.wgsl").write_text(f"{text} @compute @workgroup_size(1) fn main() {{ {body} }}")
    case = {"name": "c", "wgsl": "k.wgsl", "workgroups": 1, "buffers": [{"output": 4}] * given}
    (tmp_path / "suite.yaml").write_text(json.dumps({"cases": [case]}))
    (case,) = load_suite(tmp_path).cases.values()
    assert {b.binding: b.buffer for b in case.plan.dispatches[0].bindings} == bound


def test_wgsl_that_is_not_utf8_is_refused_at_its_line(folder):
    (folder / "kernels.wgsl").write_bytes(b"\xef\xbb\xbf\n\n// caf\xe9")
    with pytest.raises(InputError, match=r"kernels\.wgsl:3: this is not UTF-8"):
        load_suite(folder)


WORDS = np.arange(1, 7, dtype="<u4").reshape(2, 3)


@pytest.mark.parametrize(
    "array", [WORDS, WORDS.astype(">u4"), np.asfortranarray(WORDS), WORDS.view("u1")]
)
def test_a_npy_file_gives_its_elements_in_order(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    assert read_data(tmp_path / "x.npy") == WORDS.tobytes()


@pytest.mark.parametrize(
    ("array", "cut", "cause"),
    [
        (np.arange(4, dtype=np.int64), 0, r"astype\(np.uint32\)"),
        (np.ones(4), 0, r"astype\(np.float32\)"),
        (np.ones(3, np.uint8), 0, "3 bytes"),
        (np.ones(0, np.uint32), 0, "0 bytes"),
        (np.array([{}]), 0, "not a .npy file of numbers"),
        (WORDS, 4, "not a .npy file of numbers"),
        (WORDS, 100, "not a .npy file of numbers"),
    ],
)
def test_data_that_would_be_misread_is_refused(tmp_path, array, cut, cause):
    np.save(path := tmp_path / "x.npy", array)
    path.write_bytes(path.read_bytes()[: -cut or None])
    with pytest.raises(InputError, match=cause):
        read_data(path)
