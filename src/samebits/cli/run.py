"""`samebits run`: the Snakefile, from any folder."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from samebits.pipeline.launch import launch
from samebits.pipeline.settings import load_settings, read_config

Texts = list[str] | None


def command(
    suites: Annotated[
        Texts,
        Argument(
            metavar="[SUITE]...",
            help="Your suites' YAML files, `builtin` (the default), or one training log to replay.",
        ),
    ] = None,
    key: Annotated[
        str | None,
        Option(metavar="FILE", help="The ed25519 key to sign with. Default: your own, made once."),
    ] = None,
    results: Annotated[
        str | None, Option(metavar="DIR", help="Where the run makes its folder. Default: results.")
    ] = None,
    adapter: Annotated[
        Texts, Option(metavar="TEXT", help="Run only on the adapters so named. May be repeated.")
    ] = None,
    browser: Annotated[
        bool | None, Option(help="Run Chromium too, where it is installed. Default: yes.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="For one case on one adapter. Default: 120.")
    ] = None,
    embed_inputs: Annotated[
        bool | None, Option(help="Put your inputs in the bundle, or only their hashes.")
    ] = None,
    exceptions: Annotated[
        str | None, Option(metavar="FILE", help="Declared driver bugs, as JSON.")
    ] = None,
    tsa_url: Annotated[
        str | None, Option(metavar="URL", help="An RFC 3161 authority to time-stamp the signature.")
    ] = None,
    imports: Annotated[
        Texts, Option("--import", metavar="FILE", help="A manifest from a browser lab.")
    ] = None,
    cpu: Annotated[
        Texts, Option(metavar="NAME", help="Run the reference on `aarch64` or `wasm32` too.")
    ] = None,
    oracle: Annotated[
        Texts, Option(metavar="MODEL", help="Check this ONNX model's recorded digests too.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Settings in YAML. The other flags override it.")
    ] = None,
    profile: Annotated[
        str | None,
        Option(metavar="NAME", help="`slurm`, or a Snakemake profile of yours, to reach `hosts`."),
    ] = None,
) -> None:
    """Run suites on every adapter, and sign the evidence. The last line is the bundle's path.

    Exits 0 if the bundle shows agreement, and 3 if it was signed and does not.
    """
    flags: dict[str, Any] = {
        "suites": suites,
        "key": key,
        "results": results,
        "adapters": adapter,
        "browser": browser,
        "timeout": timeout,
        "embed_inputs": embed_inputs,
        "exceptions": exceptions,
        "tsa_url": tsa_url,
        "imports": imports,
        "cpus": cpu,
        "oracles": oracle,
    }
    written = read_config(config) if config else {}
    load_settings(written, config or "the config")
    launch(written | {name: value for name, value in flags.items() if value is not None}, profile)
