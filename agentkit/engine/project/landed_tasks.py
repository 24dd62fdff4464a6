"""Find the tasks that have landed in a commit, by reading its result envelopes.

Git is the record. A cache file avoids parsing the same envelopes again, and can be deleted.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from agentkit import __version__
from agentkit.core import layout
from agentkit.core.paused_gc import gc_paused
from agentkit.envelopes.read import LandedTask, read_landed_task
from agentkit.files import write_atomically
from agentkit.git import trees
from agentkit.git.repository import Repository

_MIN_RESULTS_TO_CACHE = 200


class _Cache(msgspec.Struct, frozen=True):
    """Parsed result envelopes. The keys are git ids, so it can be incomplete but never stale."""

    version: str = __version__
    tree: str | None = None
    """The id of the envelopes' folder."""
    results: dict[str, LandedTask | None] = {}
    """The task of each result in that folder, by blob id. None for an invalid result."""


@gc_paused()
def landed_tasks(repo: Repository, tip: str, *, remember: bool = False) -> list[LandedTask]:
    """Return every task whose result envelope is in `tip`. `remember` updates the cache file."""
    tree = repo.objects.resolve(f"{tip}:{layout.ENVELOPES}")
    if tree is None:
        return []
    file = repo.state / "landed.json"
    cache = _load_cache(file)
    if cache.tree != tree:
        cache = _Cache(tree=tree, results=_read_results(repo, tip, cache.results))
        if remember and len(cache.results) >= _MIN_RESULTS_TO_CACHE:
            with suppress(OSError, UnicodeEncodeError):  # the state folder may not exist yet
                write_atomically(file, msgspec.json.encode(cache))
    return list(filter(None, cache.results.values()))


def landed_since(repo: Repository, base: str, tip: str) -> list[LandedTask]:
    """Return every task whose result envelope is in `tip` and not in `base`."""
    folders = (repo.objects.resolve(f"{commit}:{layout.ENVELOPES}") for commit in (base, tip))
    old, new = map(repo.objects.listing, folders)
    names = (name for name in new.keys() - old.keys() if name.endswith(b".result.json"))
    blobs = [new[name][1].hex() for name in sorted(names)]
    return list(filter(None, map(read_landed_task, trees.read_blobs(repo, blobs))))


def result_path(landed: LandedTask) -> str:
    return f"{layout.ENVELOPES}/{landed.dispatch}.result.json"


def _read_results(
    repo: Repository, tip: str, known: dict[str, LandedTask | None]
) -> dict[str, LandedTask | None]:
    """Return the results in `tip` by blob id. Only those that are not in `known` are parsed."""
    files = trees.entries(repo, tip, layout.ENVELOPES)
    blobs = [entry.id for path, entry in files.items() if path.endswith(".result.json")]
    new = [blob for blob in blobs if blob not in known]
    known = known | dict(zip(new, map(read_landed_task, trees.read_blobs(repo, new)), strict=True))
    return {blob: known[blob] for blob in blobs}


def _load_cache(file: Path) -> _Cache:
    with suppress(OSError, ValueError, RecursionError, msgspec.MsgspecError):
        cache = msgspec.json.decode(file.read_bytes(), type=_Cache)
        if cache.version == __version__:
            return cache
    return _Cache()
