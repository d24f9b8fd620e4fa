"""Llama-architecture language models whose every token can be re-run and checked."""
