"""OpenAI's HTTP API over a language model's engine. docs/serving.md describes it."""
