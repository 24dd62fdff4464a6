"""What Dask runs at the start of every scheduler and host that agentkit starts."""

from typing import Any

from agentkit.hosts.cluster import roster


def dask_setup(node: Any) -> None:
    """Close the HTTP port. Dask opens it even with no dashboard, and TLS does not guard it."""
    node.services.pop("dashboard").stop()
    roster.versions()  # read now, since an upgrade could replace the files of a running process
