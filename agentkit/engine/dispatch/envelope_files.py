"""Build a dispatch's two envelopes, the handoff and the result, from the ledger and git."""

import hashlib
from contextlib import suppress
from functools import partial
from itertools import islice

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.ci_files import ci_files
from agentkit.core.paths import PathSet
from agentkit.core.states import FailureClass
from agentkit.engine.dispatch import confidential, formatters, race_record, snapshots
from agentkit.engine.dispatch.inspection import Inspection
from agentkit.engine.dispatch.records import Records
from agentkit.engine.run import brief
from agentkit.envelopes import bound, model
from agentkit.files import private_folder, remove_tree, write_atomically
from agentkit.git import diffs
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place
from agentkit.ledger.records import FailedAttempt, ReviewResult
from agentkit.plans.context import acceptance_source

# Other failures quote a command line or a program's output, which no envelope may hold.
_IN_OUR_OWN_WORDS = {
    FailureClass.NO_CHANGES,
    FailureClass.GATE,
    FailureClass.SECRET,
    FailureClass.CONFLICT,
    FailureClass.TIMEOUT,
}
_LONGEST_SESSION_ID = 200
_MOST_DELTAS = 100


def write_handoff(records: Records, place: Place) -> None:
    """Write the handoff and its sidecars to the dispatch's folder, to be committed later."""
    run, dispatch, context = records.run, records.dispatch, records.context
    task = confidential.public_task(records)
    grant = run.request.grant
    document = model.Handoff(
        dispatch_id=dispatch.id,
        dispatch_run_id=run.id,
        slug=run.slug,
        task=model.handoff_task(task),
        constraints=brief.constraints(run, task),
        acceptance=_acceptance(records),
        sources=_sources(records),
        deltas=model.Deltas(run.base, dispatch.base, _deltas(records)),
        budget=model.Budget(
            run.reserve_tokens,
            round(records.task_settings.timeout),
            model.Attempts(dispatch.attempt, records.task_settings.attempts),
        ),
        worktree=model.Worktree(
            _worktree_path(records, place),
            snapshots.branch_name(dispatch.id, task.title, context.masker),
            dispatch.base,
        ),
        grant=model.Grant(grant.depth, grant.children, grant.tokens) if grant else None,
        report=model.Reporting(dispatch.provider, "agentkit spawn" if records.may_spawn else None),
        agentkit=_extension(records),
    )
    folder = private_folder(records.folder / "envelopes")
    for stale in folder.iterdir():
        stale.unlink()
    for name, content in bound.render("handoff", document, context.masker).items():
        write_atomically(folder / name, content)


def give_handoff(records: Records, place: Place) -> None:
    """Put the handoff in the place's output folder, and delete the last turn's files there."""
    dispatch = records.dispatch
    supplies.ensure_real_folder(place.path, layout.OUT)
    for name in (layout.REPORT, layout.PATCH, layout.HANDOFF):
        remove_tree(place.path / name)
    handoff = records.folder / "envelopes" / f"{dispatch.id}.handoff.json"
    write_atomically(place.path / layout.HANDOFF, handoff.read_bytes())
    formatters.protect(records, place, dispatch.snapshot or dispatch.base or "HEAD", layout.OUT)


def for_commit(records: Records, inspection: Inspection, parent: str) -> dict[str, bytes]:
    """Return both envelopes and their sidecars, by their paths in the commit."""
    dispatch, context = records.dispatch, records.context
    checks = enumerate(dispatch.checks, start=1)
    document = model.Result(
        dispatch_id=dispatch.id,
        task=records.task.id,
        token=dispatch.attempt,
        summary=dispatch.summary and confidential.public_summary(records, dispatch.summary),
        base=dispatch.base,
        commit=dispatch.snapshot,
        changes=tuple(model.ChangedPath(c.path, c.status, c.source) for c in inspection.changes),
        undeclared=inspection.undeclared,
        evidence=tuple(model.Evidence(id=f"check-{n}", exit_code=c.exit_code) for n, c in checks),
        usage=model.Usage(
            dispatch.tokens, "measured" if dispatch.measured else "estimated", "worker"
        ),
        worker_run=dispatch.session and context.clean(dispatch.session)[:_LONGEST_SESSION_ID],
        isolation=model.Isolation("violated" if dispatch.tampered else "clean", dispatch.tampered),
        agentkit=_result_extension(records, inspection, parent),
    )
    files = {file.name: file.read_bytes() for file in (records.folder / "envelopes").glob("*.json")}
    files |= bound.render("result", document, context.masker)
    return {f"{layout.ENVELOPES}/{name}": content for name, content in files.items()}


def _deltas(records: Records) -> tuple[model.Delta, ...]:
    """Return the changes since the run began that bear on the task, and which dispatch made each.

    If there are too many, the task's own files are kept first, and then the latest changes.
    """
    base, tip, task = records.run.base, records.dispatch.tip, records.task
    if not tip or tip == base:
        return ()
    changed_by: dict[str, str | None] = {}
    for entry in reversed(records.context.history.relevant_to(task)):
        for path in entry.paths:
            changed_by.setdefault(path, entry.dispatch)
    own = PathSet((*task.files, *task.mentions))
    by_others = [path for path in _changed_by_others(records, tip) if path in own]
    paths = sorted(dict.fromkeys((*changed_by, *by_others)), key=lambda path: path not in own)
    paths = [path for path in paths if path not in records.context.bookkeeping]
    changes = islice(diffs.changes_at(records.repo, base, tip, paths), _MOST_DELTAS)
    deltas = (model.Delta(c.path, c.status, changed_by.get(c.path)) for c in changes)
    return tuple(sorted(deltas, key=lambda delta: delta.path))


def _changed_by_others(records: Records, tip: str) -> list[str]:
    """Return the paths that have changed since the run began, but not through its tasks."""
    context, base = records.context, records.run.base
    if context.target_guard.moved_only_by_landings(base, tip):
        return []
    by_tasks = {path for entry in context.history.landed for path in entry.paths}
    changes = diffs.changes(records.repo, base, tip, renames=False)
    return [change.path for change in changes if change.path not in by_tasks]


def _worktree_path(records: Records, place: Place) -> str:
    """Return the place's path within the repository, or a stand-in for a slot outside it."""
    if place.path.is_relative_to(records.repo.home):
        return str(place.path.relative_to(records.repo.home))
    return f"dispatch-worktrees/{place.name}"


def _sources(records: Records) -> tuple[model.Source, ...]:
    sources = [model.Source(d.path, d.sha256) for d in records.documents.documents]
    plan = records.context.plan.location.path_in_checkout()
    if plan:
        with suppress(OSError), records.repo.lock_checkout():  # a folder, or an editor is saving it
            content = (records.repo.checkout / plan).read_bytes()
            sources.insert(0, model.Source(plan, hashlib.sha256(content).hexdigest()))
    encrypted = records.repo.crypt.covered_in_checkout(source.path for source in sources)
    return tuple(model.Source(s.path) if s.path in encrypted else s for s in sources)


def _acceptance(records: Records) -> tuple[model.Acceptance, ...]:
    plan = records.context.plan.location.path_in_checkout() or ""
    source = partial(acceptance_source, plan, records.run.plan_format, records.documents.documents)
    names = confidential.public_task(records).acceptance
    return tuple(model.Acceptance(name, source(name)) for name in names)


def _extension(records: Records) -> model.Extension:
    """Return the part of the `agentkit` key that both envelopes have."""
    return model.Extension(
        plan=records.context.plan.location.path_on_target(),
        task_key=records.task.key,
        task_hash=None if confidential.has_encrypted_plan(records) else records.task.text_hash,
        provider=records.dispatch.provider,
        model=records.dispatch.model,
        failures=tuple(_past_failure(attempt) for attempt in records.entry.failures[-5:]),
        messages=len(records.inbox.messages()),
    )


def _result_extension(records: Records, inspection: Inspection, parent: str) -> model.Extension:
    return replace(
        _extension(records),
        landed_on=parent,
        review=_second_opinion(records),
        digests=inspection.digests,
        unchanged=records.entry.unchanged,
        sandbox=records.dispatch.sandbox,
        tests_changed=_changed_tests(records),
        ci_changed=_changed_workflows(inspection),
        race=race_record.for_envelope(records),
    )


def _changed_tests(records: Records) -> model.ChangedTests | UnsetType:
    changed, old_judge = records.entry.tests_changed, records.dispatch.current_old_judge
    if changed is None:
        return UNSET
    approval = None
    if old_judge and old_judge.review:
        approval = _review(records, old_judge.review)
    return model.ChangedTests(
        edits=tuple(model.EditedPath(edit.path, edit.change) for edit in changed.edits),
        total=len(changed.edits),
        check=_evidence_id(records, changed.check),
        accepted_by=changed.accepted_by,
        review=approval,
    )


def _evidence_id(records: Records, command: str) -> str | None:
    """Return the id that stands for a check in the result, since no envelope holds a command."""
    for number, check in enumerate(records.dispatch.checks, start=1):
        if records.context.clean(check.command) == command:
            return f"check-{number}"
    return None


def _changed_workflows(inspection: Inspection) -> model.ChangedWorkflows | UnsetType:
    paths = ci_files(inspection.touched)
    if not paths:
        return UNSET
    return model.ChangedWorkflows(paths=tuple(paths), total=len(paths))


def _second_opinion(records: Records) -> model.Review | None:
    opinion = records.dispatch.opinion
    if opinion is None or opinion.snapshot != records.dispatch.snapshot:
        return None
    return _review(records, opinion)


def _review(records: Records, opinion: ReviewResult) -> model.Review:
    summary = confidential.public_summary(records, opinion.summary)
    return model.Review(
        provider=opinion.provider, model=opinion.model, verdict=opinion.verdict, summary=summary
    )


def _past_failure(attempt: FailedAttempt) -> model.PastFailure:
    failure = attempt.failure
    message = failure.message if failure.kind in _IN_OUR_OWN_WORDS else ""
    return model.PastFailure(attempt.number, failure.kind.value, message)
