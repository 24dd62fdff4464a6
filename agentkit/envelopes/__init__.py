"""Write, read and verify envelopes: two small JSON files that are committed with a task's work.

The handoff says what the worker was asked, and the result says what it did.
"""
