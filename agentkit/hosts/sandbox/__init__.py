"""Confine workers, checks, `setup` and hooks, so that a mistake cannot reach the user's files.

`sandbox.py` gathers a command's paths, `core/sandbox/policy.py` decides on them, and
`confinement.py` hands the result to the system.
"""
