"""The placeholder for text that cannot be known without running a script."""

UNKNOWN = "\0"
"""Stands in a word, or in a folder's name, for whatever only running the script would tell."""
