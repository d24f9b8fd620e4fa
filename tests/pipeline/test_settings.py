"""Config files and keys: a wrong one is refused by name, before any work."""

import subprocess
import sys
from pathlib import Path

import pytest

from samebits.errors import InputError
from samebits.pipeline.settings import DEFAULTS, HERE, load_settings, read_config


def test_the_defaults_run_the_built_in_suite_here():
    settings = load_settings({})
    assert (settings.suites, settings.hosts, settings.embed_inputs) == (("builtin",), (HERE,), True)


def test_snakemakes_command_line_spellings_are_understood():
    settings = load_settings({"embed_inputs": "false", "suites": "a.yaml", "adapters": None})
    assert (settings.embed_inputs, settings.suites, settings.adapters) == (False, ("a.yaml",), ())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"embed_input": False}, "'embed_input' is not a key here; did you mean 'embed_inputs'?"),
        ({7: 1}, "'7' is not a key here; the keys are suites, "),
        ({"hosts": [{"name": "a", "resource": {}}]}, "hosts: 0: 'resource' is not a key here"),
        ({"hosts": [{"name": "../a"}]}, "hosts: 0: name: "),
        ({"hosts": [{"name": "a\n"}]}, "hosts: 0: name: "),
        ({"hosts": [{"name": "a"}, {"name": "A"}]}, "two have the same name"),
        ({"timeout": 0}, "timeout: "),
        ({"timeout": float("nan")}, "timeout: "),
        ({"embed_inputs": "nope"}, "embed_inputs: "),
        ({"suites": []}, "suites: "),
        ({"cpus": ["aarch64", "aarch64"]}, "cpus: "),
        ({"tsa_url": "tsa.example"}, "tsa_url: "),
    ],
)
def test_a_wrong_setting_is_named(config, message):
    with pytest.raises(InputError, match=f"^my.yaml: .*{message}"):
        load_settings(config, "my.yaml")


def test_a_key_mistyped_in_the_defaults_is_named_with_its_file(tmp_path, monkeypatch):
    path = tmp_path / "config.yaml"
    path.write_text(DEFAULTS.read_text().replace("\ntimeout:", "\ntimout:"))
    monkeypatch.setattr("samebits.pipeline.settings.DEFAULTS", path)
    with pytest.raises(InputError, match=r"config\.yaml: 'timout' .* did you mean 'timeout'"):
        load_settings({})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_reads_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "ré glages.yaml"
    path.write_text("results: été\nbrowser: no\n", encoding=encoding, newline="\r\n")
    settings = load_settings(read_config(path))
    assert (settings.results, settings.browser) == (Path("été"), False)


@pytest.mark.parametrize(
    "text",
    ["- a", "a: [", "[" * 600, "#" * 2**19, "key: a\nkey: b", "suites: &a [*a]", "key: 2026-13-01"],
    ids=lambda text: text[:9],
)
def test_a_file_that_is_no_config_is_refused(tmp_path, cli, text):
    (tmp_path / "c.yaml").write_text(text)
    code, _, err = cli("run", "--config", tmp_path / "c.yaml")
    assert code == 2 and err.startswith(f"error: {tmp_path / 'c.yaml'}")


@pytest.mark.parametrize(
    ("openssl", "message"),
    [
        (None, "cannot read the key"),
        ("-algorithm ed25519 -aes128 -pass pass:secret", "the key is encrypted"),
        ("-algorithm EC -pkeyopt ec_paramgen_curve:P-256", "not an ed25519 key"),
    ],
)
def test_a_key_that_cannot_sign_is_refused_before_anything_runs(tmp_path, cli, openssl, message):
    key = tmp_path / "key"
    if openssl:
        subprocess.run(["openssl", "genpkey", *openssl.split(), "-out", key], check=True)
    code, out, err = cli("run", "--key", key, "--results", tmp_path / "results")
    assert (code, out) == (2, "") and err.startswith(f"error: {key}: {message}")
    assert not (tmp_path / "results").exists()


def test_the_slurm_profile_names_the_extra_that_it_lacks(tmp_path, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "snakemake_executor_plugin_slurm", None)
    code, _, err = cli("run", "--profile", "slurm", "--results", tmp_path / "results")
    assert code == 2 and err.endswith("install samebits with its `slurm` extra\n")
    assert not (tmp_path / "results").exists()
