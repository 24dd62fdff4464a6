"""What differs between the modes: worktree, review, patch and direct."""
