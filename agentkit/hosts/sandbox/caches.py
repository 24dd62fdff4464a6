"""The caches of package managers and build tools, which every confined command may write."""

from collections.abc import Mapping
from pathlib import Path


def prepare(env: Mapping[str, str]) -> list[Path]:
    """Return the caches' paths. Create those of installed tools: a missing one gets no rule."""
    if not env.get("HOME"):
        return []
    root = Path(env.get("XDG_CACHE_HOME") or Path(env["HOME"], ".cache"))
    return [root / name for name in ("pip", "uv")]
