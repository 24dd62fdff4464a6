"""A turn in a tmux window.

    watcher ─ seat.py ─ the provider's interface        tmux ─ pane.py
                  └────── a terminal, over a socket ──────────┘

The interface is not a child of tmux, so it has a worker's environment and is stopped like any
worker. `pane.py` exits when `seat.py` does, and tmux then closes the window by itself.
"""
