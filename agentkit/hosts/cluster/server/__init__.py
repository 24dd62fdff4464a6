"""A host's side of a cluster.

`service` answers the coordinator's requests, `cache` holds a repository and its slots, `command`
runs one turn or check, and `reporter` reports on its progress.
"""
