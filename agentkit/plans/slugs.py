"""Make a plan's slug: the short name that stands for the plan in branch names and messages."""

import re
from pathlib import PurePosixPath

_GENERIC_STEMS = ("plan", "tasks", "todo")


def slugify(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")


def markdown_slug(path: str) -> str:
    """Return a slug from the file's name or, if that is generic, from its folder's name."""
    file = PurePosixPath(path)
    if file.stem.lower() in _GENERIC_STEMS and file.parent.name:
        return slugify(file.parent.name) or "plan"
    return slugify(file.stem) or "plan"


def tracker_slug(path: str, usual_stem: str, tracker: str) -> str:
    """Return a slug from the file's name or, if that is the usual one, the tracker's name."""
    stem = PurePosixPath(path).stem.lower()
    if stem == usual_stem:
        return tracker
    return slugify(stem) or tracker
