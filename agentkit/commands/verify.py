"""`verify`: rate commits against their envelopes. It reads only git, and writes nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.changes import Change, Hunk
from agentkit.core.units import listed
from agentkit.envelopes.committed import EnvelopeName, EnvelopePair, read_envelopes
from agentkit.envelopes.compare import is_plan_path, path_differences
from agentkit.envelopes.digest import ChangeDigest
from agentkit.envelopes.formatter_settings import is_formatter_settings
from agentkit.envelopes.model import Digests
from agentkit.git import commit_log, history, trees
from agentkit.git.commit_log import LoggedCommit
from agentkit.git.repository import Repository

if TYPE_CHECKING:
    from agentkit.engine.project.project import Project

_TRAILER = re.compile(rf"({history.TASK_TRAILER}|{history.DISPATCH_TRAILER}):\s*(.+)")
_REVERT = re.compile(r'Revert "(.+)"')


class Rating(StrEnum):
    """How closely a commit matches the change that its envelopes say was checked."""

    EXACT = "exact"
    REBASED = "rebased"
    SQUASHED = "squashed"
    UNCHECKED = "unchecked"
    """There is nothing to compare with: no parent, or no digests."""
    ALTERED = "altered"


class Verdict(Struct, frozen=True):
    """The rating of one commit."""

    commit: str
    subject: str
    rating: Rating
    task: str | None
    """The task's id. The ids of several tasks are joined by commas."""
    differences: list[str] = []
    note: str | None = None


class Verification(Struct, frozen=True):
    """The result of `verify`: a rating for each commit."""

    commits: list[Verdict]
    """Newest first. Commits that have nothing to do with envelopes are left out."""

    def passes(self, strict: bool = False) -> bool:
        """Whether no commit was altered, or with `strict`, whether all are exact."""
        ratings = {verdict.rating for verdict in self.commits}
        if strict:
            return ratings <= {Rating.EXACT}
        return Rating.ALTERED not in ratings


class Claim(NamedTuple):
    """A commit that claims to be a task's, with its changes split into envelopes and work."""

    commit: LoggedCommit
    trailers: list[tuple[str, str]]
    work: list[Change]
    edited: list[EnvelopeName]
    added: list[EnvelopePair]
    removed: list[EnvelopePair]


def verify(project: "Project", revisions: Sequence[str] = ()) -> Verification:
    """Compare commits with their envelopes, and rate each commit.

    `revisions` selects commits as in `git rev-list`. The default is all of HEAD's history.
    """
    repo = project.repo
    if not revisions and repo.commit("HEAD") is None:
        return Verification([])
    return Verification(
        rate(repo, claims(repo, commit_log.read_range(repo, revisions or ["HEAD"])))
    )


def claims(repo: Repository, commits: Iterable[LoggedCommit]) -> Iterator[Claim]:
    """Yield a claim for each commit that adds or changes envelopes, or has agentkit's trailers."""
    classified = list(filter(None, map(_classify, commits)))
    wanted: list[str] = []
    for _, added, removed in classified:
        wanted += added.values()
        wanted += removed.values()
    blobs = trees.read_blobs(repo, wanted)
    for claim, added, removed in classified:
        yield claim._replace(
            added=_read_records(added, blobs), removed=_read_records(removed, blobs)
        )


def _classify(
    commit: LoggedCommit,
) -> tuple[Claim, dict[EnvelopeName, str], dict[EnvelopeName, str]] | None:
    """Split a commit's changes. Return None if the commit has nothing to do with envelopes.

    Otherwise return a claim whose envelopes are not read yet, and the blob ids of the envelopes
    that the commit adds and removes.
    """
    work, edited, added, removed = [], [], {}, {}
    is_merge = len(commit.parents) > 1
    for change in commit.changes:
        name = EnvelopeName.of(change.path)
        if name is None:
            if not is_formatter_settings(change.path, change.blob):
                work.append(change)
        elif change.status == "D":
            removed[name] = commit.before[change.path]
        elif change.status == "A" and not is_merge:
            added[name] = change.blob
        elif change.blob != commit.before[change.path] or is_merge:
            edited.append(name)
    # A merge may quote the trailers of the commits that it brings in, which are rated themselves.
    trailers = [] if is_merge else list(_trailers(commit.message))
    if not (added or edited or trailers):
        return None
    return Claim(commit, trailers, work, edited, [], []), added, removed


def _trailers(message: str) -> Iterator[tuple[str, str]]:
    """Yield the trailers from anywhere in a message, since a squash quotes the messages it joins.

    A squash of a task and its revert keeps both messages and no envelope, so those are left out.
    """
    if not _TRAILER.search(message):
        return
    lines = [line.strip().removeprefix("* ") for line in message.split("\n")]
    reverted = {match[1] for match in map(_REVERT.fullmatch, lines) if match}
    is_undone = False
    for line in lines:
        is_undone = is_undone or line in reverted
        if match := _TRAILER.fullmatch(line):
            if not is_undone:
                yield match[1], match[2]
            is_undone = is_undone and match[1] != history.DISPATCH_TRAILER


def _read_records(names: Iterable[EnvelopeName], blobs: Iterator[bytes]) -> list[EnvelopePair]:
    files = defaultdict[str, dict[str, bytes]](dict)
    for name in names:
        files[name.dispatch][name.part] = next(blobs)
    return [read_envelopes(dispatch, parts) for dispatch, parts in files.items()]


def rate(repo: Repository, claimed: Iterable[Claim]) -> list[Verdict]:
    """Rate each claim. A commit's lines are read only if its tree digest differs."""
    shallow = commit_log.shallow_commits(repo)
    verdicts: list[Verdict] = []
    mismatched: dict[int, Claim] = {}
    for claim in claimed:
        verdict = _rate_by_paths(claim, shallow)
        if verdict is None:
            continue
        if verdict.rating is Rating.EXACT:
            record = _own_record(claim)
            if _actual_digests(claim, record).tree != _recorded_digests(record).tree:
                mismatched[len(verdicts)] = claim
        verdicts.append(verdict)
    patches = commit_log.read_hunks(
        repo, [claim.commit.id for claim in mismatched.values()], layout.ENVELOPES
    )
    for (index, claim), hunks in zip(mismatched.items(), patches, strict=True):
        verdicts[index] = _rate_by_lines(verdicts[index], claim, hunks)
    return verdicts


def _rate_by_paths(claim: Claim, shallow: set[str]) -> Verdict | None:
    """Rate a claim without its digests. The caller must still confirm an `exact` with those."""
    commit = claim.commit
    tasks = [record.task for record in claim.added if record.task]
    named = ", ".join(dict.fromkeys(tasks or _trailer_values(claim, history.TASK_TRAILER))) or None
    verdict = Verdict(commit.id, commit.subject, Rating.EXACT, named)
    if not commit.parents:
        note = why_no_parent(commit.id in shallow)
        task = ", ".join(_trailer_values(claim, history.TASK_TRAILER)) or None
        return replace(verdict, rating=Rating.UNCHECKED, task=task, note=note)
    if differences := _differences(claim):
        return replace(verdict, rating=Rating.ALTERED, differences=differences)
    if not claim.added:
        return None
    ours = [record for record in claim.added if record.is_ours]
    if not ours:
        note = "agentkit did not write these envelopes, so they have no digests to compare with"
        return replace(verdict, rating=Rating.UNCHECKED, note=note)
    if len(ours) > 1:
        return replace(verdict, rating=Rating.SQUASHED)
    return verdict


def why_no_parent(is_shallow: bool) -> str:
    """Explain why a commit has no parent to compare with."""
    if is_shallow:
        return "this shallow clone lacks the commit's parent; run `git fetch --unshallow`"
    return "this is the first commit, so it has no parent to compare with"


def _differences(claim: Claim) -> list[str]:
    """List the ways in which a commit's paths and trailers disagree with its envelopes."""
    if len(claim.commit.parents) > 1:
        return [f"the merge has a {name} that none of its parents has" for name in claim.edited]
    found = [f"the commit changes {name}, which was already committed" for name in claim.edited]
    dispatches = _trailer_values(claim, history.DISPATCH_TRAILER)
    ours, others = [], list(claim.removed)
    for record in claim.added:
        found += record.problems
        if not record.is_ours and record.dispatch not in dispatches:
            others.append(record)
            continue
        ours.append(record)
        found += [f"the envelope {name} is missing" for name in record.absent]
        if record.result and not record.extension.digests:
            found.append(f"{EnvelopeName(record.dispatch, 'result')} has no digests")
    found += _trailer_differences(claim)
    if ours and all(record.result for record in ours):
        found += path_differences(ours, others, {change.path for change in claim.work})
    return found


def _trailer_differences(claim: Claim) -> list[str]:
    """List the trailers that match no envelope.

    A missing trailer is no difference: a squash, or the revert of a revert, can lose trailers.
    """
    records = (*claim.added, *claim.removed)
    known = {(history.DISPATCH_TRAILER, record.dispatch) for record in records}
    known |= {(history.TASK_TRAILER, record.task or "") for record in records}
    unknown = [f"the trailer `{': '.join(pair)}`" for pair in claim.trailers if pair not in known]
    if claim.added:
        return [f"{trailer} disagrees with the envelopes" for trailer in unknown]
    return [f"the envelopes for {trailer} are missing" for trailer in unknown]


def _rate_by_lines(verdict: Verdict, claim: Claim, hunks: Iterable[Hunk]) -> Verdict:
    """Rate a claim whose tree digest differs: as rebased, squashed or altered."""
    record = _own_record(claim)
    # On the parent that it landed on, no rebase explains a difference, even with the same lines.
    has_moved = claim.commit.parents != [record.extension.landed_on]
    if has_moved and _actual_digests(claim, record, hunks).lines == _recorded_digests(record).lines:
        return replace(verdict, rating=Rating.REBASED)
    if sum(bool(other.result) for other in (*claim.added, *claim.removed)) > 1:
        return replace(verdict, rating=Rating.SQUASHED)
    where = listed(
        sorted(change.path for change in claim.work if not is_plan_path(record, change.path))
    )
    difference = f"content or a file mode differs from what was checked, in one or more of: {where}"
    return replace(verdict, rating=Rating.ALTERED, differences=[difference])


def _actual_digests(claim: Claim, record: EnvelopePair, hunks: Iterable[Hunk] = ()) -> Digests:
    digest = ChangeDigest()
    for hunk in hunks:
        if not is_plan_path(record, hunk.path):
            digest.add(hunk)
    return digest.finish(change for change in claim.work if not is_plan_path(record, change.path))


def _own_record(claim: Claim) -> EnvelopePair:
    return next(record for record in claim.added if record.is_ours)


def _recorded_digests(record: EnvelopePair) -> Digests:
    assert record.extension.digests is not None
    return record.extension.digests


def _trailer_values(claim: Claim, trailer: str) -> list[str]:
    return [value for key, value in claim.trailers if key == trailer]
