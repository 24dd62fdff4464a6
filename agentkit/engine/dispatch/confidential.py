"""Decide what a commit may say about a task and its worker.

Envelopes, commit messages and branch names are not encrypted, so they quote no plan, document or
file that git-crypt encrypts. They do not name the user's folders either.
"""

import re

from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs, sealing, trees

TITLE = "Task from an encrypted plan"
WITHHELD = "[withheld: the task used encrypted files]"


def has_encrypted_plan(records: Records) -> bool:
    location, repo = records.context.plan.location, records.repo
    if not repo.crypt.keys:
        return False
    plan = location.path_in_checkout()
    if plan is None:
        return False
    folder = repo.checkout / plan
    inside = [str(file.relative_to(repo.checkout)) for file in folder.rglob("*")]
    return bool(repo.crypt.covered_in_checkout([*location.paths, *inside]))


def public_task(records: Records) -> Task:
    """Return the task as a commit may show it. Of an encrypted plan, only ids are shown."""
    task = records.task
    if not records.repo.crypt.keys:
        return task
    if has_encrypted_plan(records):
        return Task(id=task.id, text=TITLE, depends_on=task.depends_on)
    return replace(task, text=_without_quotes(records, task.text))


def public_text(records: Records, text: str) -> str:
    """Return an agent's words as a commit may show them.

    An agent that was given an encrypted file, or changed one, may retell it in its own words,
    so all of its text is withheld. Otherwise quotes from encrypted files are masked.
    """
    if not records.repo.crypt.keys:
        return text
    return WITHHELD if _used_encrypted_files(records) else _without_quotes(records, text)


def public_summary(records: Records, text: str) -> str:
    """Return `public_text` with absolute paths shortened, since they name the machine's user."""
    text = public_text(records, text)
    slots = [re.escape(str(root)) + r"(?:/\d+)?" for root in records.context.pool.roots]
    for folder in (
        *slots,
        re.escape(str(records.repo.checkout)),
        re.escape(str(records.repo.home)),
    ):
        text = re.sub(rf"{folder}(?![\w-])(/?)", lambda match: "" if match[1] else ".", text)
    homes = [r"/(?:home|Users)/[^/\s]+", "/root"]
    home = records.context.project.env.get("HOME", "")
    if len(home) > 1:
        homes.insert(0, re.escape(home))
    return re.sub(rf"(?<![\w.])(?:{'|'.join(homes)})(?![\w-])", "~", text)


def _without_quotes(records: Records, text: str) -> str:
    base = records.dispatch.base or records.run.base
    return sealing.mask_private_quotes(records.repo, text, base, records.run.base)


def _used_encrypted_files(records: Records) -> bool:
    repo, base, snapshot = records.repo, records.dispatch.base, records.dispatch.snapshot
    documents = [document.path for document in records.documents.documents]
    if has_encrypted_plan(records) or repo.crypt.covered_in_checkout(documents):
        return True
    if base is None or snapshot is None:
        return False
    before, after = (repo.crypt.covered(trees.tree_of(repo, side)) for side in (base, snapshot))
    changes = diffs.changes(repo, base, snapshot, renames=False)
    return any(change.path in before or change.path in after for change in changes)
