"""The settings of a run: config/config.yaml, under whatever the user lays over it."""

import difflib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from samebits.errors import InputError
from samebits.resources import ROOT
from samebits.training.format.files import folder_of, is_log

DEFAULTS = ROOT / "config" / "config.yaml"
BUILTIN = "builtin"
LARGEST_FILE = 2**18
MOST_VALUES = 2**16


@dataclass(frozen=True)
class Host:
    """Where one job runs. `resources` tell a Snakemake executor how to get there."""

    name: str
    resources: Mapping[str, str | int] = field(default_factory=dict, hash=False)


# The one host of a run that lists none.
HERE = Host("here")


@dataclass(frozen=True)
class Settings:
    suites: tuple[str, ...]
    results: Path
    key: Path | None
    tsa_url: str | None
    embed_inputs: bool
    exceptions: Path
    adapters: tuple[str, ...]
    browser: bool
    timeout: float
    imports: tuple[Path, ...]
    cpus: tuple[str, ...]
    oracles: tuple[Path, ...]
    hosts: tuple[Host, ...]
    host_timeout: int

    @property
    def log(self) -> Path | None:
        """The folder of the training log that stands in place of the suites, if one does."""
        logs = [path for path in map(_path, self.suites) if is_log(path)]
        if logs and len(self.suites) > 1:
            raise InputError(f"{logs[0]}: a training log is run by itself, with no suite")
        return folder_of(logs[0]) if logs else None

    @property
    def is_fleet(self) -> bool:
        return self.hosts != (HERE,)


class _Loader(yaml.SafeLoader):
    """Refuses what PyYAML lets by: a key given twice, and aliases that multiply without end."""

    def construct_document(self, node: yaml.Node) -> Any:
        nodes = [node]
        for at in nodes:  # It grows by each node's children, once for each alias.
            if isinstance(at, yaml.MappingNode):
                keys = set()
                for key, value in at.value:
                    if isinstance(key, yaml.ScalarNode) and key.value in keys:
                        raise yaml.MarkedYAMLError(None, None, "a key is repeated", key.start_mark)
                    keys.add(key.value if isinstance(key, yaml.ScalarNode) else None)
                    nodes += key, value
            elif isinstance(at, yaml.SequenceNode):
                nodes += at.value
            if len(nodes) > MOST_VALUES:
                raise yaml.YAMLError(f"it holds more than {MOST_VALUES} values")
        return super().construct_document(node)


def read_config(path: Path) -> dict[str, Any]:
    """A YAML file of settings, not yet checked."""
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path}: a config file may hold at most {LARGEST_FILE} bytes")
    try:
        with path.open("rb") as file:
            config = yaml.load(file, _Loader) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path}: a config file holds `key: value` lines, as {DEFAULTS} does")
    return config


def load_settings(overrides: Mapping[str, Any], source: object = "the config") -> Settings:
    """The defaults with `overrides` laid over them. `source` is named in errors."""
    c = _checked(_checked(read_config(DEFAULTS), DEFAULTS) | dict(overrides), source)
    return Settings(
        suites=tuple(c["suites"]),
        results=_path(c["results"]),
        key=_path(c["key"]) if c["key"] else None,
        tsa_url=c["tsa_url"],
        embed_inputs=c["embed_inputs"],
        exceptions=_path(c["exceptions"] or DEFAULTS.with_name("exceptions.json")),
        adapters=tuple(c["adapters"]),
        browser=c["browser"],
        timeout=c["timeout"],
        imports=tuple(map(_path, c["imports"])),
        cpus=tuple(c["cpus"]),
        oracles=tuple(map(_path, c["oracles"])),
        hosts=tuple(Host(**host) for host in c["hosts"]) or (HERE,),
        host_timeout=c["host_timeout"],
    )


def _checked(config: dict[str, Any], source: object) -> dict[str, Any]:
    schema = json.loads((ROOT / "schemas" / "config.schema.json").read_bytes())
    for key in config.keys() & schema["properties"].keys():
        config[key] = _as_typed(config[key], schema["properties"][key]["type"])
    errors = jsonschema.Draft202012Validator(schema).iter_errors(config)
    # A mistyped key is a missing one too, but the first says more.
    if error := min(errors, key=lambda error: error.validator == "required", default=None):
        raise InputError(f"{source}: {_explain(error)}")
    if math.isnan(config["timeout"]):
        raise InputError(f"{source}: timeout: give a number of seconds")
    if len({host["name"].casefold() for host in config["hosts"]}) < len(config["hosts"]):
        raise InputError(f"{source}: hosts: two have the same name")
    return config


def _path(text: str | Path) -> Path:
    return Path(text).expanduser()


def _as_typed(value: Any, wanted: object) -> Any:
    """`snakemake --config` hands over `false` as text, and one item stands for a list of it."""
    if wanted == "boolean" and value in ("true", "false"):
        return value == "true"
    if wanted == "array" and (value is None or isinstance(value, str)):
        return [value] if value else []
    return value


def _explain(error: Any) -> str:
    place = "".join(f"{part}: " for part in error.absolute_path)
    if error.validator != "additionalProperties":
        return f"{place}{error.message}"
    known = list(error.schema["properties"])
    key = next(str(key) for key in error.instance if key not in known)
    near = difflib.get_close_matches(key, known, 1)
    cure = f"did you mean {near[0]!r}?" if near else f"the keys are {', '.join(known)}"
    return f"{place}{key!r} is not a key here; {cure}"
