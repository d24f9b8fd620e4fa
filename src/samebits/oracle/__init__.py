"""The `oracle` contract: what an opaque accelerator gave for a model, held to within its family."""
