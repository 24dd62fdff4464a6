"""Where a turn runs: in a local process, a tmux window, an ACP agent or a cluster."""
