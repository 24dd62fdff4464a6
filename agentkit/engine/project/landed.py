"""Which tasks a commit shows to have landed. Git is the record; a memo saves rereading it."""

from contextlib import suppress
from pathlib import Path

import msgspec

from agentkit import __version__
from agentkit.core import layout
from agentkit.core.paused_gc import in_bulk
from agentkit.envelopes.read import LandedTask, landed_task
from agentkit.files import write_atomically
from agentkit.git import trees
from agentkit.git.repository import Repository

_WORTH_REMEMBERING = 200


class _Memo(msgspec.Struct, frozen=True):
    """All of it is keyed by git's ids, so it can be incomplete but never out of date."""

    version: str = __version__
    tree: str | None = None
    """Of the envelopes' folder."""
    results: dict[str, LandedTask | None] = {}
    """What each result in that tree says, by the id of its blob."""


@in_bulk()
def landed_tasks(repo: Repository, tip: str, *, remember: bool = False) -> list[LandedTask]:
    """Every task whose result envelope is in this commit. Only `remember` writes anything."""
    tree = repo.objects.resolve(f"{tip}:{layout.ENVELOPES}")
    if tree is None:
        return []
    file = repo.state / "landed.json"
    memo = _recalled(file)
    if memo.tree != tree:
        memo = _Memo(tree=tree, results=_results(repo, tip, memo.results))
        if remember and len(memo.results) >= _WORTH_REMEMBERING:
            with suppress(OSError, UnicodeEncodeError):  # as where agentkit has never run
                write_atomically(file, msgspec.json.encode(memo))
    return list(filter(None, memo.results.values()))


def landed_since(repo: Repository, base: str, tip: str) -> list[LandedTask]:
    """Every task whose result envelope is in `tip` and not in `base`."""
    folders = (repo.objects.resolve(f"{commit}:{layout.ENVELOPES}") for commit in (base, tip))
    old, new = map(repo.objects.listing, folders)
    names = (name for name in new.keys() - old.keys() if name.endswith(b".result.json"))
    blobs = [new[name][1].hex() for name in sorted(names)]
    return list(filter(None, map(landed_task, trees.blobs(repo, blobs))))


def result_path(landed: LandedTask) -> str:
    return f"{layout.ENVELOPES}/{landed.dispatch}.result.json"


def _results(
    repo: Repository, tip: str, known: dict[str, LandedTask | None]
) -> dict[str, LandedTask | None]:
    files = trees.entries(repo, tip, layout.ENVELOPES)
    blobs = [entry.id for path, entry in files.items() if path.endswith(".result.json")]
    new = [blob for blob in blobs if blob not in known]
    known = known | dict(zip(new, map(landed_task, trees.blobs(repo, new)), strict=True))
    return {blob: known[blob] for blob in blobs}


def _recalled(file: Path) -> _Memo:
    with suppress(OSError, ValueError, RecursionError, msgspec.MsgspecError):
        memo = msgspec.json.decode(file.read_bytes(), type=_Memo)
        if memo.version == __version__:
            return memo
    return _Memo()
