"""What is refused, and what happens when a client, the device or the server goes."""

import http.client
import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import openai
import pytest

import samebits as sb
from benchmarks.seeded_model import write_model
from samebits.errors import DeviceError, InputError
from samebits.server.listening import listen
from samebits.server.wire import LARGEST_BODY
from tests.server.test_answers import MESSAGES, chat, complete

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

JSON = {"Content-Type": "application/json"}
LONG = {"max_tokens": 200, "logit_bias": {"3": 100}}


def connect(url):
    return closing(http.client.HTTPConnection(urlsplit(str(url)).netloc, timeout=60))


def fetch(url, path, body=None, headers=JSON):
    with connect(url) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, json.load(response)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def paced(engine, monkeypatch):
    """Makes the engine wait for leave to take each step."""
    leave, step = threading.Semaphore(0), engine.step
    monkeypatch.setattr(engine, "step", lambda: leave.acquire(timeout=60) and step())
    return leave


BAD_CHATS = [
    {"tools": [{"type": "function", "function": {"name": "f"}}]},
    {"tool_choice": "required"},
    {"response_format": {"type": "json_object"}},
    {"store": True},
    {"reasoning_effort": "low"},
    {"temprature": 1},
    {"prompt": "a"},
    *({"temperature": value} for value in (-1, "1", True, 10**400)),
    *({"seed": value} for value in (-1, 2**53, 1.5)),
    *({"n": value} for value in (0, 129)),
    *({"stop": value} for value in ([1], [""], ["a"] * 17, "\ud800")),
    *({"logit_bias": value} for value in ({"a": 1}, {"1": 101}, {"331": 1}, {"1": "2"}, [1])),
    {"top_p": 1.5},
    {"presence_penalty": 3},
    {"max_tokens": 0},
    {"max_tokens": 3, "max_completion_tokens": 4},
    {"max_completion_tokens": -1},
    {"top_logprobs": 2},
    {"top_logprobs": 21, "logprobs": True},
    {"logprobs": 1},
    {"receipt": "yes"},
    {"stream_options": {"other": True}},
    *({"messages": value} for value in (None, [], "a", ["a"], [{"role": "user"}])),
    {"messages": [{"role": "tool", "content": "a"}]},
    {"messages": [{"role": "user", "content": "a", "name": "b"}]},
    {"messages": [{"role": "user", "content": "\ud800"}]},
    {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]},
]
BAD_TEXTS = [
    {"echo": True},
    {"best_of": 2},
    {"suffix": "a"},
    {"logprobs": True},
    *({"prompt": value} for value in (None, "", [], [331], [-1], [1, "a"], [[]], ["a"] * 129)),
]


def test_what_cannot_be_honoured_is_refused_by_name(client):
    for path, usual, bad in [
        ("/v1/chat/completions", {"messages": MESSAGES}, BAD_CHATS),
        ("/v1/completions", {"prompt": "a"}, BAD_TEXTS),
    ]:
        for given in bad:
            body = json.dumps({"model": "org/tiny"} | usual | given)
            status, answer = fetch(client.base_url, path, body)
            assert status == 400 and answer["error"]["param"].startswith(next(iter(given))), given


def test_a_bad_body_or_route_is_explained(client):
    url, path = client.base_url, "/v1/completions"
    for body in (b"", b"[]", b"\xff", b"[" * 10**5, b'{"n": NaN}', b'{"n": 1, "n": 2}'):
        assert fetch(url, path, body)[0] == 400
    good = b'{"model": "org/tiny", "prompt": "a"}'
    assert fetch(url, path, b"\xef\xbb\xbf" + good.ljust(LARGEST_BODY - 3))[0] == 200
    assert fetch(url, path, b"", JSON | {"Content-Length": LARGEST_BODY + 1})[0] == 413
    assert fetch(url, path, iter([good, b" " * LARGEST_BODY]))[0] == 413
    assert fetch(url, path, good, {"Content-Type": "text/plain"})[0] == 415
    assert fetch(url, path)[0] == 405
    assert "no POST /v1/embeddings" in fetch(url, "/v1/embeddings", good)[1]["error"]["message"]


def test_the_context_is_a_limit(client):
    assert complete(client, prompt=[5] * 250, max_tokens=6).usage.prompt_tokens == 250
    for length, most in ((250, 7), (256, None)):
        with pytest.raises(openai.BadRequestError) as caught:
            complete(client, prompt=[5] * length, max_tokens=most)
        assert caught.value.code == "context_length_exceeded"


def test_a_model_without_a_template_has_no_chat(start, tmp_path):
    (write_model(tmp_path) / "tokenizer_config.json").write_text("{}")
    client, _ = start(model=sb.Model(tmp_path, device="cpu", numerics=2))
    with pytest.raises(openai.BadRequestError, match="no chat template"):
        chat(client)


def test_a_full_queue_refuses_and_recovers(start, monkeypatch):
    client, engine = start(queue=2)
    leave = paced(engine, monkeypatch)
    with pytest.raises(openai.BadRequestError, match="at most 2 choices"):
        chat(client, n=3)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(chat, client, n=2)
        wait_for(lambda: engine.busy)
        with pytest.raises(openai.RateLimitError):
            chat(client)
        leave.release(1000)
        assert waiting.result().choices[:1] == chat(client).choices


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_memory(start, monkeypatch, stream):
    client, engine = start()
    leave, cancelled, cancel = paced(engine, monkeypatch), [], engine.cancel
    monkeypatch.setattr(engine, "cancel", lambda job: (cancel(job), cancelled.append(job)))
    with connect(client.base_url) as connection:
        body = json.dumps({"model": "org/tiny", "prompt": "a", "stream": stream} | LONG)
        connection.request("POST", "/v1/completions", body, JSON)
        leave.release(3)
        if stream:
            connection.getresponse().close()
        wait_for(lambda: engine.pages_in_use)
    wait_for(lambda: cancelled)
    leave.release(1000)
    wait_for(lambda: not engine.pages_in_use and not engine.busy)
    assert cancelled[0].response is None and chat(client).choices


def test_a_lost_device_fails_its_requests_and_signs_none(start, monkeypatch, folder):
    def lost(*_):
        raise DeviceError("it is gone")

    client, engine = start(model=sb.Model(folder, device="cpu", numerics=2))
    leave, asked = paced(engine, monkeypatch), LONG | {"extra_body": {"receipt": True}}
    leave.release(3)
    stream, chunks = chat(client, stream=True, **asked), []
    monkeypatch.setattr(type(sb.device("cpu")), "_load", lost)
    leave.release(1000)
    with pytest.raises(openai.APIError, match="it is gone"):
        chunks.extend(stream)
    assert all(not c.choices[0].finish_reason and "receipt" not in c.to_dict() for c in chunks)
    monkeypatch.undo()
    with pytest.raises(openai.InternalServerError, match="it is gone"):
        chat(client, **asked)
    assert fetch(client.base_url, "/health")[0] == 503


def test_a_fault_in_the_engine_leaves_no_client_waiting(start, monkeypatch):
    client, engine = start()
    monkeypatch.setattr(engine, "step", lambda: 1 / 0)
    for stream in (True, False):
        with pytest.raises(openai.InternalServerError, match="the engine failed"):
            chat(client, stream=stream)


def test_an_api_key_is_needed_if_there_is_one(start):
    client, _ = start("s3cret")
    assert chat(client).choices and fetch(client.base_url, "/health")[0] == 200
    with pytest.raises(openai.AuthenticationError):
        chat(client.with_options(api_key="s3cre"))
    for headers in ({}, {"Authorization": "Basic s3cret"}, {"Authorization": "Bearer é"}):
        assert fetch(client.base_url, "/v1/models", headers=headers)[0] == 401


def test_without_one_it_keeps_to_loopback(client):
    for host, status in {"localhost:1": 200, "[::1]": 200, "site.invalid": 403, "[": 403}.items():
        assert fetch(client.base_url, "/v1/models", headers={"Host": host})[0] == status
    with pytest.raises(InputError, match="needs an API key"):
        listen("0.0.0.0", 0, None)
    with pytest.raises(InputError, match="visible ASCII"):
        listen("127.0.0.1", 0, "")
    with pytest.raises(InputError, match="cannot listen"):
        listen("127.0.0.1", client.base_url.port, None)


def test_the_command_serves_until_it_is_interrupted(folder):
    words = ["serve", folder, "--port=0", "--device=cpu", "--name=x", "--cache-tokens=256"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "samebits", *words], **pipes) as process:
        try:
            url = process.stdout.readline().strip()
            status, answer = fetch(url, "/v1/completions", b'{"model": "x", "prompt": "a"}')
        finally:
            process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert url.startswith("http://127.0.0.1:") and status == 200 and answer["choices"]
    assert process.returncode == 0 and "Traceback" not in errors
