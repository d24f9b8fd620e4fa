"""Holds a model's logits to those of transformers in fp32. It needs torch and transformers.

    python -m benchmarks.model_accuracy [TEXT...] [--model NAME] [--device NAME] [--tokens N]
        [--numerics 1|2]

Each text is scored as one sequence. It exits 1 unless, on each, the top token is the same at 99.9%
of positions and the perplexity is within 0.1%.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

import samebits as sb


def perplexity(logits, tokens):
    """In float64 on both sides, so that only the logits differ."""
    loss = 0.0
    for row, following in zip(logits, tokens[1:], strict=False):
        row = row.astype(np.float64)
        loss += np.log(np.exp(row - row.max()).sum()) + row.max() - row[following]
    return float(np.exp(loss / (len(tokens) - 1)))


def compare(ours, peer, tokenizer, text, most):
    tokens = ours.encode(text, raw=True)[:most]
    chat = [{"role": "user", "content": text}]
    same_tokens = tokens == tokenizer(text).input_ids[:most]
    if tokenizer.chat_template:
        theirs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
        same_tokens &= ours.encode(chat) == list(theirs)
    logits = ours.logits(tokens)
    with torch.inference_mode():
        theirs = peer(torch.tensor([tokens])).logits[0].numpy()
    mine, peers = perplexity(logits, tokens), perplexity(theirs, tokens)
    return {
        "tokens": len(tokens),
        "sameTokenization": same_tokens,
        "sameTopToken": int((logits.argmax(1) == theirs.argmax(1)).sum()),
        "perplexity": mine,
        "peerPerplexity": peers,
        "perplexityError": abs(mine / peers - 1),
        "largestLogitError": float(np.abs(logits - theirs).max()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("texts", nargs="*", type=Path, default=[Path("LICENSE")])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--tokens", type=int, default=2048, help="the most to take of each text")
    parser.add_argument("--numerics", type=int, default=2)
    given = parser.parse_args()

    ours = sb.Model(given.model, device=given.device, numerics=given.numerics)
    peer = transformers.AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
    # This class follows tokenizer.json. AutoTokenizer may rebuild the pre-tokenizer in its own way.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(given.model)
    results = {
        str(path): compare(ours, peer, tokenizer, path.read_text("utf-8-sig"), given.tokens)
        for path in given.texts
    }
    versions = f"transformers {transformers.__version__}, torch {torch.__version__}"
    report = {"model": ours.name, "device": ours.device, "peer": versions, "texts": results}
    print(json.dumps(report, indent=2))
    return not all(
        r["sameTokenization"]
        and r["sameTopToken"] >= 0.999 * r["tokens"]
        and r["perplexityError"] <= 0.001
        for r in results.values()
    )


if __name__ == "__main__":
    sys.exit(main())
