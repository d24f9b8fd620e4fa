"""`numerics` 2: several families of model, on `sb.nn`, with an engine that serves many requests."""
