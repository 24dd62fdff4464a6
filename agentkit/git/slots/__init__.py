"""The git side of a slot: its worktree (`worktree.py`), and snapshots of it (`capture.py`)."""
