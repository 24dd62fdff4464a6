"""Running turns and checks on other machines. Dask provides transport, placement and liveness.

The coordinator is the machine with the repository, and `client/` is its side. A host is a Dask
worker that runs agentkit, and `server/` is its side. `messages` has all that passes between them.
"""
