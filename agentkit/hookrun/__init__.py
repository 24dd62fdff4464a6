"""The Python side of the git hooks and the drain hook.

Each import here adds to the time of every commit or tool call.
"""
