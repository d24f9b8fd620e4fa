"""From a user's settings to the bundle, through the jobs' own functions."""

import zipfile

import pytest

from samebits.cases.user import pin_suite
from samebits.errors import InputError, explained
from samebits.evidence.format.bundle import TIMESTAMP, blob_member
from samebits.pipeline.folder import RunFolder
from samebits.pipeline.prepare import prepare
from samebits.pipeline.settings import load_settings
from samebits.plan import sha256_hex
from tests.evidence.signing.authority import Authority, serving
from tests.pipeline.cases import finish_run

MESSAGE = b"same bits, on every GPU!"


@pytest.fixture
def bundle_of(project, monkeypatch):
    """The bundle of a run whose host never starts."""
    monkeypatch.chdir(project)

    def run(**config):
        settings = load_settings({"suites": "suite.yaml"} | config)
        prepare(settings, folder := RunFolder.new(settings.results))
        finish_run(settings, folder)
        return zipfile.ZipFile(folder.bundle).namelist()

    return run


@pytest.mark.parametrize(("embed", "said"), [(True, "embedding"), (False, "withholding")])
def test_a_run_names_the_files_that_it_embeds(project, bundle_of, capsys, embed, said):
    (project / "message.bin").write_bytes(MESSAGE)
    (project / "suite.yaml").write_text(
        "cases: [{name: crc32, wgsl: crc32.wgsl, workgroups: [1], "
        "buffers: [{file: message.bin}, {u32: [2, 0xEDB88320]}, {output: 12}]}]"
    )
    pin_suite(project / "suite.yaml")
    assert (blob_member(sha256_hex(MESSAGE)) in bundle_of(embed_inputs=embed)) == embed
    assert {f"{said} message.bin", "embedding crc32.wgsl"} <= {*capsys.readouterr().err.split("\n")}


def test_the_signature_is_time_stamped(bundle_of, tmp_path):
    with serving(Authority(tmp_path).reply) as url:
        assert TIMESTAMP in bundle_of(tsa_url=url)


def test_an_authority_that_gives_no_token_is_found_out_first(project, bundle_of):
    with serving(lambda query: None) as url, pytest.raises(InputError, match="gave no token"):
        bundle_of(tsa_url=url)
    assert not (project / "results").exists()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"suites": ["suite.yaml", "./suite.yaml"]}, "another suite is named"),
        ({"exceptions": "suite.yaml"}, "suite.yaml"),
        ({"imports": "suite.pins.json"}, "suite.pins.json"),
        ({"cpus": "z80"}, "z80"),
    ],
)
def test_what_can_refuse_a_run_does_so_in_its_first_job(project, bundle_of, config, message):
    with pytest.raises(InputError, match=message):
        bundle_of(**config)
    assert not (project / "results").exists()


@pytest.mark.parametrize("config", [{"cpus": "mistyped"}, {"imports": "mistyped.json"}])
def test_a_mistyped_name_does_not_wait_for_the_gate(bundle_of, capsys, config):
    with pytest.raises(InputError, match="mistyped"), explained():
        bundle_of(suites="builtin", **config)
    assert "gate:" not in capsys.readouterr().err
