"""A small seeded model behind a real server on loopback, and OpenAI's own client for it."""

from contextlib import ExitStack

import openai
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import samebits as sb
from benchmarks.seeded_model import write_model
from samebits.server.listening import serving
from samebits.server.service import Service


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "served")


@pytest.fixture(scope="session")
def model(folder):
    return sb.Model(folder, device="cpu", numerics=2)


@pytest.fixture
def start(model):
    """Starts a server, and returns its client and its engine."""
    with ExitStack() as stack:

        def start(api_key=None, model=model, **limits):
            engine = model.engine(**{"cache_tokens": 4096} | limits)
            service = Service(model, engine, "org/tiny", Ed25519PrivateKey.generate())
            url = stack.enter_context(serving(service, api_key))
            direct = openai.DefaultHttpxClient(trust_env=False, verify=False)
            client = openai.OpenAI(
                base_url=url, api_key=api_key or "none", max_retries=0, http_client=direct
            )
            return stack.enter_context(client), engine

        yield start


@pytest.fixture
def client(start):
    return start()[0]
