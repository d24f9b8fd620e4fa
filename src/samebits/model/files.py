"""A model's folder: finding it, and reading each file once, so that what is hashed is what runs."""

import glob
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from samebits.errors import InputError
from samebits.hub import HUB_NAME, download, is_hub_name, names_hub_commit
from samebits.plan import sha256_hex

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
CHAT_TEMPLATE = "chat_template.jinja"
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"

# These are fetched first, so that a model is refused before its weights are downloaded.
_SMALL_FILES = (CONFIG, GENERATION_CONFIG, TOKENIZER, TOKENIZER_CONFIG, CHAT_TEMPLATE)


@dataclass
class ModelFiles:
    """`name` finds these files again. `sha256` has the hash of each file read so far."""

    name: str
    folder: Path
    hub: tuple[str, str] | None = None
    sha256: dict[str, str] = field(default_factory=dict)

    @classmethod
    def locate(cls, model: str | os.PathLike[str]) -> "ModelFiles":
        """A folder, or else `owner/name` or `owner/name@revision` on Hugging Face."""
        name = os.fspath(model)
        match = HUB_NAME.fullmatch(model) if isinstance(model, str) else None
        local = Path(name).exists() and not (match and names_hub_commit(name))
        if local and Path(name).is_dir():
            plain = Path(name).as_posix()
            return cls(f"./{plain}" if is_hub_name(plain) else plain, Path(name))
        if local or not match:
            raise InputError(
                f"{name}: not a folder. Give the folder that holds {CONFIG}, "
                "or a Hugging Face name such as HuggingFaceTB/SmolLM2-135M-Instruct"
            )
        repository = match["repository"]
        folder = download(repository, match["revision"], _SMALL_FILES, "model")
        return cls(f"{repository}@{folder.name}", folder, (repository, folder.name))

    def path(self, file: str) -> Path:
        return self.folder / file

    def has(self, file: str) -> bool:
        if self.hub and file not in _SMALL_FILES and not self.path(file).exists():
            # The client warns unless some pattern matches, and a model may well lack this file.
            download(*self.hub, [CONFIG, glob.escape(file)], "model")
        return self.path(file).is_file()

    def required(self, file: str) -> Path:
        if not self.has(file):
            raise InputError(f"{self.name}: the model has no {file}")
        return self.path(file)

    def read(self, file: str) -> bytes:
        data = self.required(file).read_bytes()
        self.sha256[file] = sha256_hex(data)
        return data

    def text(self, file: str) -> str:
        """Text is hashed with no BOM and with LF line ends, so a Windows checkout is the same."""
        try:
            text = self.read(file).decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path(file)}: not UTF-8 text; save it as UTF-8") from error
        self.sha256[file] = sha256_hex(text.encode())
        return text

    def document(self, file: str, *, optional: bool = False) -> dict[str, Any]:
        """The JSON object in `file`; an empty one if it is `optional` and absent."""
        if optional and not self.has(file):
            return {}
        text = self.text(file)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.path(file)}: not valid JSON: {error}") from error
        if not isinstance(document, dict):
            raise InputError(f"{self.path(file)}: must hold a JSON object")
        return document

    def shards(self) -> list[str]:
        """The files that hold the weights."""
        if self.has(WEIGHTS):
            return [WEIGHTS]
        if not self.has(WEIGHTS_INDEX):
            raise InputError(
                f"{self.name}: the model has neither {WEIGHTS} nor {WEIGHTS_INDEX}. "
                "Only safetensors are read; `save_pretrained` in transformers writes them"
            )
        places = self.document(WEIGHTS_INDEX).get("weight_map")
        if not isinstance(places, dict) or not all(
            isinstance(file, str) and Path(file).name == file for file in places.values()
        ):
            raise InputError(
                f"{self.path(WEIGHTS_INDEX)}: weight_map must give each tensor a file of this "
                "folder"
            )
        return sorted(set(places.values()))
