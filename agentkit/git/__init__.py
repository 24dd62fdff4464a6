"""The only package that runs git. Start with `repository.py`; `command.py` starts the processes."""
