"""What each of WGSL's float operators and built-in functions means.

A definition is a scalar function. The interpreter evaluates its steps, and hardening writes them.
"""
