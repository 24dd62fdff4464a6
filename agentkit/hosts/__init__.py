"""Where a dispatch's work runs: slots, worker turns, shell commands, windows and clusters."""
