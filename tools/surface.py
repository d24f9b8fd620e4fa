"""What a program can name in samebits: functions, members, commands, flags and config keys.

Each is found as a user reaches it, so moving a private module changes nothing here. A surface maps
each name to its parameters, or to None if it is not called. `python -m tools.surface` prints the
public one, which `tools/maintain.py release` keeps in tests/releases/.
"""

import inspect
import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Unpack, get_args, get_origin
from unittest import mock

import typer
import yaml

import samebits as sb
import samebits.onnx
from benchmarks.seeded_model import write_model
from samebits.cli import main
from samebits.resources import ROOT

# Python's own machinery. Any other special method is an operator or a protocol, and so is public.
_MACHINERY = {"__init__", "__setattr__", "__delattr__", "__getstate__", "__setstate__"}
_MACHINERY |= {"__reduce__", "__replace__", "__post_init__", "__repr__"}

_DEVICES = ("sb.device('cpu')", "sb.device(adapter)")
# Objects with members that only serve other modules, and the page that has the public ones.
_PAGES = dict.fromkeys(_DEVICES, "library.md") | {"sb.verify()": "verifying.md"}
_POSITIONAL = ("positional only", "positional or keyword")
_NAMED = ("positional or keyword", "keyword only")


def surface():
    """All but the PyTorch device, since importing that changes torch for the whole process."""
    layers = [name for name in dir(sb.nn) if callable(getattr(sb.nn, name)) and name[0] != "_"]
    modules = [*_exports(sb.nn, layers), *_exports(samebits.onnx, samebits.onnx.__all__)]
    return dict(sorted([*_library(), *modules, *_command("samebits", _parser()), *_config()]))


def torch_surface():
    import samebits.torch

    return dict(_exports(samebits.torch, samebits.torch.__all__))


def is_torchs(name):
    return name.startswith("samebits.torch.")


def public(everything):
    documented = {
        owner: set(re.findall(r"`(?:device\.)?(\w+)", (ROOT / "docs" / page).read_text("utf-8")))
        for owner, page in _PAGES.items()
    }

    def is_public(name):
        owner, _, member = name.rpartition(".")
        return owner not in documented or member in documented[owner]

    return {name: parameters for name, parameters in everything.items() if is_public(name)}


def breaks(released, today):
    """Each way in which a program that was written against `released` could fail on `today`."""
    for name, before in released.items():
        if name not in today:
            yield f"{name}: it is gone"
        elif (before is None) != (today[name] is None):
            yield f"{name}: it {'is now' if before is None else 'is no longer'} called"
        elif before is not None:
            yield from (f"{name}: {fault}" for fault in _parameter_breaks(before, today[name]))


def _parameter_breaks(before, after):
    kept = []
    for place, old in enumerate(before):
        if old["kind"] in _POSITIONAL:
            fits = [p for p in after[place : place + 1] if p["kind"] in _POSITIONAL]
        else:
            fits = [p for p in after if old["kind"] in _NAMED or p["kind"] == old["kind"]]
        if old["kind"] in _NAMED:
            fits = [p for p in fits if p["kind"] in _NAMED and p["name"] == old["name"]]
        if not fits:
            yield f"{old['name']} is gone, or can no longer be given as {old['kind']}"
            continue
        kept.append(new := fits[0])
        if "default" in old and new.get("default") != old["default"]:
            yield f"the default of {old['name']} was {old['default']}"
        # A command's parameter may come to take more, such as a second value, and never less.
        if lost := sorted(set(old.get("takes", ())) - set(new.get("takes", ()))):
            yield f"{old['name']} no longer takes {' or '.join(lost)}"
    for new in after:
        if new not in kept and "default" not in new and not new["kind"].startswith("var"):
            yield f"{new['name']} is new, and required"


def _parameter(name, kind, default=inspect.Parameter.empty):
    given = {} if default is inspect.Parameter.empty else {"default": repr(default)}
    return {"name": name, "kind": kind} | given


def _parameters(function):
    for p in inspect.signature(function).parameters.values():
        hint = p.annotation
        if p.kind is p.VAR_KEYWORD and isinstance(hint, str):
            hint = eval(hint, inspect.unwrap(function).__globals__)
        if get_origin(hint) is Unpack:
            settings = get_args(hint)[0].__annotations__
            yield from (_parameter(name, "keyword only", None) for name in settings)
        else:
            yield _parameter(p.name, p.kind.name.lower().replace("_", " "), p.default)


def _library():
    for name in sb.__all__:
        value = getattr(sb, name)
        # Of the classes, only a model is made by calling one.
        called = callable(value) and (not inspect.isclass(value) or value is sb.Model)
        yield f"sb.{name}", list(_parameters(value)) if called else None
    for owner, value in _objects().items():
        for name in dir(value):
            if not name.startswith("_"):
                member = getattr(value, name)
                yield f"{owner}.{name}", list(_parameters(member)) if callable(member) else None
            elif _is_special(type(value), name):
                yield f"{owner}.{name}", None


def _exports(module, names):
    """A module's functions and classes, with each class's own methods and properties."""
    for name in names:
        value = getattr(module, name)
        yield f"{module.__name__}.{name}", list(_parameters(value))
        for word, member in vars(value).items() if inspect.isclass(value) else ():
            if not word.startswith("_"):
                parameters = list(_parameters(member))[1:] if callable(member) else None
                yield f"{module.__name__}.{name}.{word}", parameters


def _is_special(kind, name):
    defined = inspect.isfunction(getattr(kind, name, None))
    return defined and name.startswith("__") and name not in _MACHINERY


def _objects():
    """One of each kind of object that the library hands out, by the way to get it."""
    adapter = sb.adapters()[0]
    with tempfile.TemporaryDirectory() as name, mock.patch.dict(os.environ, XDG_CONFIG_HOME=name):
        folder = Path(name)
        model = sb.Model(write_model(folder / "model"), device="cpu")
        generation = model.generate("a", max_tokens=1)
        generation.write_receipt(folder / "receipt.json")
        key = folder / "samebits" / "key.pub"
        receipt = sb.read_receipt(folder / "receipt.json", key=key)
        verdict = sb.verify(folder / "receipt.json", key=key)
        other = sb.Model(write_model(folder / "other", seed=1), device="cpu")
    return {
        "sb.Array": sb.asarray([1.0], device="cpu").reshape(1, 1),
        "sb.adapters()[0]": adapter,
        _DEVICES[0]: sb.device("cpu"),
        _DEVICES[1]: sb.device(adapter),
        f"{_DEVICES[1]}.memory()": sb.device(adapter).memory(),
        "sb.Model": model,
        "sb.Model.generate()": generation,
        "sb.Model.stream()": model.stream("a", max_tokens=1),
        "sb.Model.replay()": other.replay(generation),
        "sb.read_receipt()": receipt,
        "sb.verify()": verdict,
    }


def _parser(*words):
    """What `samebits WORDS` would parse its arguments with. Nothing is run."""
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as call, suppress(SystemExit):
        main(words)
    return typer.main.get_command(call.call_args.args[0])


def _command(name, parser):
    arguments, flags = [], []
    for p in parser.params:
        default = inspect.Parameter.empty if p.required else p.default
        default = str(default) if isinstance(default, Path) else default
        takes = {"takes": _takes(p)}
        if p.param_type_name == "argument":
            arguments.append(_parameter(p.name, "positional only", default) | takes)
        else:
            spellings = (*p.opts, *p.secondary_opts)
            flags += [_parameter(flag, "keyword only", default) | takes for flag in spellings]
    yield name, arguments + flags
    for word, inner in getattr(parser, "commands", {}).items():
        yield from _command(f"{name} {word}", _parser(word) if name == "samebits" else inner)


def _takes(parameter):
    if getattr(parameter, "is_flag", False):
        return ["nothing"]
    widest = {"int": 1, "integer": 1, "float": 2}.get(parameter.type.name.split()[0], 3)
    many = ["many"] if parameter.multiple or parameter.nargs == -1 else []
    return ["an integer", "a fraction", "text"][:widest] + many


def _config():
    defaults = yaml.safe_load((ROOT / "config" / "config.yaml").read_bytes())
    schema = json.loads((ROOT / "schemas" / "config.schema.json").read_bytes())
    host = schema["properties"]["hosts"]["items"]
    yield "config.yaml", list(_keys(schema, defaults))
    yield "config.yaml hosts", list(_keys(host, {}))


def _keys(schema, defaults):
    for key in schema["properties"]:
        unset = inspect.Parameter.empty if key in schema["required"] else None
        yield _parameter(key, "keyword only", defaults.get(key, unset))


if __name__ == "__main__":
    print(json.dumps(public(surface() | torch_surface())))
