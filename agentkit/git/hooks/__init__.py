"""Git hooks: install agentkit's (`hook_install.py`), and run the user's (`users_hooks.py`)."""
