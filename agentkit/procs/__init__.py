"""Start, watch, identify and stop processes.

Every turn and check runs under a watcher, a small process that outlives its supervisor.
`watch.Watch` is the interface to one. It asks `launcher` to start `watcher.py`, which runs
`fork_server`, which forks a process that runs `watcher_main`.

The watcher imports this package, so this file imports nothing.
"""
