"""The git side of a slot: its worktree, and snapshots of it."""
