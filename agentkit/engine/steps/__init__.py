"""The steps that take one dispatch from a task to a commit."""
