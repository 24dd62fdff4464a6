"""Slots: the reusable worktrees in which workers and checks run."""
