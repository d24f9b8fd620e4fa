"""A tiny training run with no torch, and what a dishonest signer could do to its log."""

import json

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import samebits as sb
from samebits.arrays.array import store
from samebits.evidence.format.documents import canonical
from samebits.evidence.signing.keys import fingerprint
from samebits.plan import sha256_hex
from samebits.training.format import files
from samebits.training.format.log import open_log
from samebits.training.journal import Journal
from samebits.training.writing import Writer, last_state

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
SIGNER = fingerprint(KEY.public_key())
STEPS, EVERY = 9, 3


def batch(step):
    return (np.random.default_rng(step).integers(-64, 64, (4, 5)) / 32).astype("f4")


class Run:
    """Fits a linear map with momentum. Every call is a graph of its own, which a log must join."""

    def __init__(self, device="reference", seed=1):
        self.journal = Journal(sb.device(device))
        weight = sb.uniform((5, 3), key=(seed, 0), device=self.journal) - 0.5
        self.state = {"model.weight": weight, "model.frozen": weight.T * 2}

    def put(self, values):
        return store(np.asarray(values), self.journal, shared=False)

    def activation(self, step, x):
        return sb.tanh(x)

    def batch(self, step):
        return batch(step)

    def rate(self, step):
        return 0.1 / step

    def before(self, step):
        pass

    def step(self, step):
        self.before(step)
        x, weight = self.put(self.batch(step)), self.state["model.weight"]
        error = self.activation(step, x @ weight) - x[:, :3]
        speed = x.T @ error
        if step > 1:
            speed = speed + self.state["optimizer.speed"] * 0.5
        rate = self.put(np.float32(self.rate(step)))
        self.state |= {"model.weight": weight - rate * speed, "optimizer.speed": speed}
        return sb.sum(error * error)

    def write(self, folder, steps=STEPS, *, batches=True, resume=False, finished=True):
        writer = Writer(folder, self.journal, KEY, folder if batches is True else batches)
        try:
            if earlier := writer.open(resume=resume):
                self.state = {name: self.put(x) for name, x in last_state(earlier)}
                writer.resume(earlier, self.state)
            else:
                writer.add(self.state)
                writer.seal("")
            for step in range(writer.step + 1, steps + 1):
                loss = self.step(step)
                writer.add(self.state, loss)
                if step % EVERY == 0:
                    writer.seal("")
            if finished:
                writer.seal("", finished=True)
            writer.last_root()
        finally:
            writer.close()
        return folder


def verdict(folder, **options):
    if any(options.get(name) for name in ("replay", "steps", "sample")):
        options.setdefault("adapter", "reference")
    return sb.verify(folder, key=SIGNER, check=False, **options)


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


class Forger:
    """Has the key. It changes `steps` and `seals` as it likes, and signs them."""

    def __init__(self, folder):
        self.folder, self.log = folder, open_log(folder, [SIGNER])
        self.steps, self.seals = list(self.log.chain.steps), list(self.log.chain.seals)

    def change(self, step, **fields):
        self.steps[step] = self.steps[step]._replace(**fields)

    def change_graph(self, step, edit):
        """`edit` takes both lines of the step's graph file, and changes them in place."""
        data = (self.folder / files.graph_file(self.steps[step].graph)).read_bytes()
        lines = list(map(json.loads, data.splitlines()))
        edit(*lines)
        data = b"".join(canonical(line) + b"\n" for line in lines)
        (self.folder / files.graph_file(sha256_hex(data))).write_bytes(data)
        self.change(step, graph=sha256_hex(data))

    def sign(self, values=None):
        """`values` has any new ones from the host, by hash. The batches are laid out afresh."""
        known = dict(values or {})
        for step in range(len(self.log.chain.steps)):
            known |= {x.sha256: self.log.value(x, 0) for x in self.log.places(step)}
        used = dict.fromkeys(digest for step in self.steps for digest in step.host)
        (self.folder / files.BATCHES).write_bytes(b"".join(known[digest] for digest in used))
        lines = []
        for number, step in enumerate(self.steps):
            lines.append(step.line(number, sha256_hex(lines[-1]) if lines else None))
            for seal in (seal for seal in self.seals if seal.step == number):
                lines.append(seal.line(sha256_hex(lines[-1]), KEY))
        (self.folder / files.CHAIN).write_bytes(b"".join(line + b"\n" for line in lines))
        return self.folder
