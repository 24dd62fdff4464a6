"""A host's side of a cluster.

`service` answers the coordinator's requests, `cache` holds a repository and its slots, `command`
runs one turn or check, and `reporter` reports on its progress. `outbox` keeps a turn's work until
the coordinator has it, and `recovery` cleans up after a host that was killed.
"""
