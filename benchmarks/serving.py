"""Sends copies of one sampled request to `samebits serve`, amid random others, and counts answers.

    python -m benchmarks.serving MODEL FOLDER [--device NAME] [--copies N] [--others N]

The others differ in prompt, length, settings and choices. Some share the copies' prefix, and some
leave in mid-stream. An answer is its text, finish reason and every log-probability. The last copy's
receipt and the public key are left in FOLDER, to be replayed on another device. It exits 1 if there
is more than one answer.
"""

import argparse
import asyncio
import hashlib
import json
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import openai

# It is longer than a page of the cache, so requests share it.
SYSTEM = (
    "You are a patient teacher of science, and your pupils are about twelve years old. Answer in "
    "plain words, and explain any term that they may not know before you use it. Give one example "
    "from everyday life, and where you can, an experiment that is safe to try in a kitchen. If "
    "scientists disagree, or nobody knows, say so. Keep to three short paragraphs, and end with a "
    "question that lets the pupil check what they have understood."
)
QUESTION = "Why is the sky blue by day, and red at sunset?"
WORDS = f"{SYSTEM} {QUESTION}".split()


def conversation(system, question):
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


def the_request(tokens):
    sampling = {"temperature": 0.8, "top_p": 0.95, "seed": 2026, "max_tokens": tokens}
    return {"messages": conversation(SYSTEM, QUESTION), "logprobs": True, **sampling}


def another(rng, tokens):
    def words(most):
        return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))

    return {
        "messages": conversation(rng.choice([SYSTEM, words(16)]), words(tokens)),
        "temperature": rng.choice([0, 0.7, 1.2]),
        "top_p": rng.choice([0.5, 1]),
        "frequency_penalty": rng.choice([0, 0.5]),
        "max_tokens": rng.randint(1, 2 * tokens),
        "n": rng.choice([1, 1, 1, 2]),
        "stream": rng.random() < 0.3,
    }


async def traffic(url, options):
    client = openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    name = (await client.models.list()).data[0].id
    rng, answers, counts = random.Random(0), Counter(), Counter()
    plan = [None] * options.copies + [another(rng, options.tokens) for _ in range(options.others)]
    rng.shuffle(plan)

    async def copy(**more):
        asked = the_request(options.tokens)
        answer = await client.chat.completions.create(model=name, **asked, **more)
        answers[hashlib.sha256(answer.choices[0].to_json().encode()).hexdigest()[:16]] += 1
        return answer

    async def send(asked):
        if asked and asked["stream"]:
            async with await client.chat.completions.create(model=name, **asked) as stream:
                async for _ in stream:
                    if rng.random() < 0.02:
                        counts["left"] += 1
                        break
            return
        answer = await (client.chat.completions.create(model=name, **asked) if asked else copy())
        counts["tokens"] += answer.usage.completion_tokens

    async def one_client():
        while plan:
            if len(plan) % 200 == 0:
                print(f"{time.perf_counter() - start:.1f} s: {len(plan)} to go", file=sys.stderr)
            await send(plan.pop())

    await copy()
    start = time.perf_counter()
    await asyncio.gather(*(one_client() for _ in range(options.clients)))
    seconds = time.perf_counter() - start
    last = await copy(extra_body={"receipt": True})
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "receipt.json").write_text(json.dumps(last.receipt))
    (options.folder / "key.pub").write_text(
        (await client.get("/key", cast_to=object))["public_key"]
    )
    await client.close()
    print(f"{options.copies} copies amid {options.others} others, of which {counts['left']} left")
    print(f"{seconds:.1f} s from {options.clients} clients: {counts['tokens']} tokens unstreamed")
    print(f"answers, with one copy alone before and one after: {dict(answers)}")
    return len(answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--copies", type=int, default=1000)
    parser.add_argument("--others", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=24)
    options = parser.parse_args()
    serve = [sys.executable, "-m", "samebits", "serve", options.model, "--port=0"]
    with subprocess.Popen([*serve, "--device", options.device], stdout=subprocess.PIPE) as server:
        try:
            if not (url := server.stdout.readline().decode().strip()):
                sys.exit(2)
            answers = asyncio.run(traffic(url, options))
        finally:
            server.send_signal(signal.SIGINT)
    print(
        f"samebits verify {options.folder / 'receipt.json'} --key {options.folder / 'key.pub'} "
        f"--replay --model {options.model} --device cpu"
    )
    sys.exit(int(answers != 1))


if __name__ == "__main__":
    main()
