"""The pool of reusable worktrees."""
