"""Decide which of a worker's tool calls to deny."""
