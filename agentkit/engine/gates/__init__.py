"""The built-in tests of a change. A gate reads the diff and runs nothing.

To add a gate, write a file here with a function that fits `Gate`, and list it in `table.py`.
"""
