"""The coordinator's side of a cluster.

`link` is the connection to Dask. For each command, a `proxy_watch` thread takes the place of the
watcher and runs a `relay`, which places the command on a host and follows it.
"""
