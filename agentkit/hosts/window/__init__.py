"""A turn in a tmux window.

    watcher ─ seat.py ─ the provider's interface        tmux ─ pane.py
                  └────── a terminal, over a socket ──────────┘

The interface is not a child of tmux, so it has a worker's environment and is stopped like any
worker. `pane.py` exits when `seat.py` does, and tmux then closes the window by itself.

agentkit never tells tmux to kill anything, so the user's own panes and windows stay, even those in
a session that agentkit created.
"""
