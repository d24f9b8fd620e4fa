"""Runs a checked program. Many workgroups run in lockstep, each invocation in a lane of an array.

Lockstep is only one of the orders that a GPU may choose. Every order gives the same bytes when no
two accesses race, and races.py shows that none do.
"""
