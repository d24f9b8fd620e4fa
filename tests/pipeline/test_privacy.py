"""With `embed_inputs: false`, no member of a bundle holds a user's data, or a word made from it."""

import struct
import zipfile

import pytest

from samebits.cases.user import held_data, pin_suite
from samebits.pipeline.folder import RunFolder
from samebits.pipeline.host import run_host
from samebits.pipeline.prepare import prepare
from samebits.pipeline.settings import load_settings
from samebits.plan import sha256_hex
from samebits.runners.isolated import IsolatedRunner
from tests.pipeline.cases import adapter_records, finish_run

KERNEL = """
override STEP = 0u;
@group(0) @binding(0) var<storage> secret: array<u32, 2>;
@group(0) @binding(1) var<storage, read_write> out: array<u32, 2>;
@compute @workgroup_size(1) fn main() { out[0] = secret[1]; out[1] = secret[0] + STEP; }
"""
SUITE = """
cases:
  - {name: u, wgsl: k.wgsl, workgroups: 1, buffers: [{u32: [0x5EC2E701, 0x5EC2E702]}, {output: 8}]}
  - {name: i, wgsl: k.wgsl, workgroups: 1, buffers: [{i32: [-77777777, -8888888]}, {output: 8}]}
  - {name: file, wgsl: k.wgsl, workgroups: 1, buffers: [{file: secret.bin}, {output: 8}]}
  - name: expected
    contract: pinned
    wgsl: k.wgsl
    workgroups: 1
    buffers:
      - {u32: [0x5EC2E701, 0x5EC2E702]}
      - {output: 8, expect: {u32: [0x5EC2E702, 0x5EC2E701]}}
  - name: f
    contract: control
    buffers: {u32: {f32: [1.2345, 6.789]}, out: {output: 8}}
    passes: [{wgsl: k.wgsl, workgroups: 1, bind: [u32, out], constants: {STEP: 1}}]
"""
SECRETS = [
    struct.pack("<2I", 0x5EC2E701, 0x5EC2E702),
    struct.pack("<2i", -77777777, -8888888),
    b"hush now",
    struct.pack("<2f", 1.2345, 6.789),
]


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.wgsl").write_text(KERNEL)
    (tmp_path / "secret.bin").write_bytes(b"hush now")
    (tmp_path / "suite.yaml").write_text(SUITE)
    return tmp_path / "suite.yaml"


@pytest.mark.parametrize("embed", [True, False])
def test_no_word_of_data_is_in_the_bundle_even_if_the_adapter_is_wrong(
    suite, lavapipe, monkeypatch, capsys, embed
):
    def wrongly(self, plan, read):
        return {name: data[4:] + data[:4] for name, data in lavapipe.run(plan, read).items()}

    monkeypatch.setattr("samebits.pipeline.host.list_adapters", lambda **_: [lavapipe.adapter])
    monkeypatch.setattr(IsolatedRunner, "run", wrongly)
    pin_suite(suite)
    settings = load_settings({"suites": "suite.yaml", "embed_inputs": embed})
    prepare(settings, folder := RunFolder.new(settings.results))
    run_host(settings, folder, "here")
    verification = finish_run(settings, folder)

    assert verification.exit_code == 3
    assert [bool(r.first_difference) for r in adapter_records(verification)].count(
        True
    ) == 4 * embed
    assert verification.manifest.withheld == (set() if embed else set(map(sha256_hex, SECRETS)))
    with zipfile.ZipFile(folder.bundle) as bundle:
        everything = b"".join(map(bundle.read, bundle.namelist()))
    for word in (secret[at : at + 4] for secret in SECRETS for at in (0, 4)):
        assert (word in everything or word[::-1].hex().encode() in everything) == embed
    said = capsys.readouterr().err
    assert ("withholding the buffers that are written in a suite's file" in said) != embed
    assert (":f, which are part of its plan" in said) != embed


def test_a_suites_folder_gives_back_all_that_was_withheld(suite):
    (suite.parent / "other.yml").write_text("u32: [not, a, suite")
    assert {data for path in suite.parent.iterdir() for data in held_data(path)} >= {*SECRETS}
