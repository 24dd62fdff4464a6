"""Print a run's status: a line for each task, the totals, and the commands to run next."""

from __future__ import annotations

import shlex
import shutil
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import typer

from agentkit import api
from agentkit.cli.render import entrants, flags
from agentkit.cli.render.output import out
from agentkit.cli.render.planned import print_planned
from agentkit.core.flags.flag import FlagKind
from agentkit.core.judge.wording import CHANGED_TESTS
from agentkit.core.states import HOOK_CHANGE, SECRET_MARKER, TESTS_CHANGED
from agentkit.core.units import counted, format_dollars, format_duration, listed

if TYPE_CHECKING:
    from agentkit.core.report.report import Question

COLOURS = {
    "waiting": "dim",
    "running": "blue",
    "checking": "cyan",
    "asking": "magenta",
    "held": "yellow",
    "landed": "green",
    "done": "dim",
    "blocked": "yellow",
    "failed": "red",
    "skipped": "dim",
    "cancelled": "yellow",
    "interrupted": "yellow",
}
_ALREADY_DONE = "already done"
_WIDTH_IN_A_PIPE = 120
_UNDONE = ("reverted", "discarded")
_NEEDS_APPROVAL = (TESTS_CHANGED, HOOK_CHANGE, SECRET_MARKER)
_SAID_IN_TOTALS = (FlagKind.UNCHANGED, FlagKind.UNCHECKED)
_LANDED_SHOWN = 10
_COMMITS_NAMED = 3


def report_and_exit(status: api.RunStatus) -> None:
    """Print a run's status, and exit with 1 unless the run is ok."""
    report(status)
    if not status.ok:
        raise typer.Exit(1)


def report(
    status: api.RunStatus, only: Sequence[str] | None = None, described: Collection[str] = ()
) -> None:
    """Print a run's status. `only` limits the text, but not the JSON, to these task ids.

    The tasks in `described` are counted, but get no lines, since the caller has printed them.
    """
    if out.json:
        out.object(status)
        return
    tasks = [task for task in status.tasks if only is None or task.id in only]
    _print_tasks([task for task in tasks if task.id not in described], is_brief=bool(described))
    if status.planned:
        print_planned(status.planned)
    out.line(*_totals(status, tasks))
    _print_check_remarks(status)
    out.warn(status.warnings)
    if status.message:
        out.line(("note: ", "yellow"), status.message)
    commands = _next_commands(status)
    width = max((len(command) for command, _ in commands), default=0)
    for command, effect in commands:
        out.line(("next: ", "cyan"), f"{command:{width}}  ", (effect, "dim"))


def _print_check_remarks(status: api.RunStatus) -> None:
    where = f"on {status.target} before any change"
    is_said = any(where in remark for remark in (*status.warnings, status.message or ""))
    if status.baseline == "red" and not is_said:
        out.line(("note: ", "yellow"), f"checks fail {where}")
    for check in status.flaky:
        remark = f"`{out.one_line(check)}` both passed and failed on the same files"
        out.line(("flaky: ", "yellow"), remark)


def _print_tasks(tasks: list[api.TaskStatus], *, is_brief: bool) -> None:
    """Print the tasks. `is_brief` leaves out many plain landings, to keep the screen short."""
    landed = [task for task in tasks if task.state == "landed"]
    unremarkable = [task for task in landed if not _is_remarkable(task)]
    most = _LANDED_SHOWN if out.is_terminal else len(tasks)
    if is_brief and len(unremarkable) > _LANDED_SHOWN:
        most = 0
    hidden = {task.id for task in unremarkable[most:]}
    others = [task for task in tasks if task.state != "landed" and not was_already_done(task)]
    # Tasks that need the user come last, where they stay on the screen.
    others.sort(key=lambda task: bool(task.hint))
    shown = [task for task in landed if task.id not in hidden] + others
    id_width = max((len(task.id) for task in shown), default=0)
    state_width = max((len(state_label(task)) for task in shown), default=0)
    for task in shown:
        commit = f"{task.commit[:8]}  " if task.commit else ""
        out.line(
            (f"{task.id:{id_width}}  ", "bold"),
            (f"{state_label(task):{state_width}}  ", COLOURS[task.state]),
            (commit, "dim"),
            shortened(task.title, taken=id_width + state_width + len(commit) + 4),
        )
        for line in _details(task):
            out.line(indented(out.safe(line), id_width + 2))
    if hidden and most:
        out.line((f"({len(hidden):,} more landed)", "dim"))
    if shown:
        out.line()


def state_label(task: api.TaskStatus) -> str:
    """Return the task's state, or the word for how the user undid the task."""
    if task.state == "cancelled" and task.reason in _UNDONE:
        return task.reason
    return task.state


def _is_remarkable(task: api.TaskStatus) -> bool:
    return any(flag.kind is not FlagKind.UNCHECKED for flag in task.flags)


def _details(task: api.TaskStatus) -> list[str]:
    """Return the lines that go below a task's own line."""
    lines = [task.action] if task.action else []
    if task.message and not task.questions:
        lines.append(explanation(task.failure, task.message))
    for question in task.questions:
        lines += question_lines(question)
    if task.mode == "review" and task.summary:
        lines += [*task.summary.splitlines(), *(f"- {finding}" for finding in task.findings)]
    own_flags = [flag for flag in task.flags if flag.kind not in _SAID_IN_TOTALS]
    lines += entrants.result_line(task) if task.state == "landed" else entrants.lines(task)
    lines += [*child_lines(task), *flags.lines(own_flags, task.reason), *remarks(task)]
    if task.hint:
        lines.append(f"-> {task.hint}")
    return lines


def explanation(failure: str | None, message: str | None) -> str:
    """Return the message after its failure class. A failed check's message needs no class."""
    if failure in (None, "check"):
        return message or ""
    return f"{failure}: {message or ''}"


def child_lines(task: api.TaskStatus) -> list[str]:
    return [f"{child.id} {child.state}: {child.title[:80]}" for child in task.children]


def remarks(task: api.TaskStatus) -> list[str]:
    """Say where the task's work is saved."""
    lines = []
    if task.branch and not task.state.active:
        lines.append(f"the work is saved on {task.branch}")
    if task.before and not task.state.active:
        lines.append(f"your files from before the task are saved in commit {task.before[:12]}")
    return lines


def question_lines(question: Question) -> list[str]:
    lines = [f"{question.id}: {question.question}"]
    if question.context:
        lines.append(f"  {question.context}")
    for option in question.options:
        mark = " (recommended)" if option == question.recommended else ""
        lines.append(f"  - {option}{mark}")
    return lines


def shortened(title: str, taken: int = 0) -> str:
    """Return the title masked, and cut to fit on a line of which `taken` columns are used."""
    safe = out.safe(title)  # mask first: half of a secret would not be recognised
    room = max(_columns() - taken, 20)
    return safe if len(safe) <= room else safe[: room - 1] + "…"


def _columns() -> int:
    if out.is_terminal:
        return shutil.get_terminal_size().columns
    return _WIDTH_IN_A_PIPE


def indented(text: str, indent: int) -> str:
    """Indent a detail. It is wrapped only on a terminal, so that grep finds it in a pipe."""
    if not out.is_terminal:
        return " " * indent + text
    first, later = " " * indent, " " * (indent + 3)
    wrapper = textwrap.TextWrapper(_columns(), first, later, break_long_words=False)
    wrapper.break_on_hyphens = False  # a command or a ref must stay whole
    return wrapper.fill(text)


def tally(tasks: Sequence[api.TaskStatus]) -> str:
    """Count the tasks in each state, as in "2 landed, 1 failed"."""
    counts = Counter(_ALREADY_DONE if _is_done_untried(t) else state_label(t) for t in tasks)
    states = [state for state in (*COLOURS, *_UNDONE, _ALREADY_DONE) if counts[state]]
    return ", ".join(f"{counts[state]} {state}" for state in states) or "no tasks"


def was_already_done(task: api.TaskStatus) -> bool:
    """Whether the task was done before this run, so that there is nothing to say about it."""
    return _is_done_untried(task) and not task.reason


def _is_done_untried(task: api.TaskStatus) -> bool:
    return task.state == "done" and not task.attempts


def _totals(status: api.RunStatus, tasks: list[api.TaskStatus]) -> list[tuple[str, str]]:
    """Return the spans of the line that sums up the run."""
    if status.message and not tasks:
        return [(f"{status.run} has no tasks yet.", "bold")]
    if all(map(_is_done_untried, tasks)):
        return [(_nothing_to_do(status, tasks), "")]
    facts = [f"target {status.target}", format_duration(status.elapsed), *_usage(tasks)]
    if len(tasks) < len(status.tasks):
        facts.insert(0, f"showing {len(tasks)} of its {len(status.tasks)} tasks")
    spans = [
        (f"{status.run} {status.state}: {tally(tasks)}", "bold"),
        (f" ({', '.join(facts)})", "dim"),
    ]
    passed = [task for task in tasks if task.state in ("landed", "held")]
    unchanged = [task.id for task in passed if task.unchanged]
    if unchanged:
        spans.append((f"\nneeded no change: {listed(unchanged)}", "dim"))
    changed_tests = [task.id for task in passed if task.tests_changed]
    if changed_tests:
        spans.append((f"\n{CHANGED_TESTS}: {listed(changed_tests)}", "yellow"))
    changed_ci = [task.id for task in passed if task.ci_changed]
    if changed_ci:
        spans.append((f"\nchanged CI workflows: {listed(changed_ci)}", "yellow"))
    for state, label in (("landed", "landed without checks"), ("held", "no check is set for")):
        unchecked = [task.id for task in passed if task.state == state and not task.checked]
        if unchecked:
            remark = f"{label}: {listed(unchecked)}; set run.checks or pass --check"
            spans.append((f"\n{remark}", "yellow"))
    return spans


def _nothing_to_do(status: api.RunStatus, tasks: list[api.TaskStatus]) -> str:
    if tasks:
        return f"Nothing to do: {tally(tasks)}. Use --again to run done tasks again."
    if status.run:
        return "Nothing to do."
    return "No run yet. Start one with `agentkit run --all` or `agentkit run --prompt TEXT`."


def _usage(tasks: list[api.TaskStatus]) -> list[str]:
    """Describe the tokens and the money that the tasks used, as far as those are known."""
    facts = []
    tokens = sum(task.tokens for task in tasks)
    if any(task.tokens and task.basis == "estimated" for task in tasks):
        facts.append(f"about {counted(tokens, 'token')}")
    elif tokens:
        facts.append(counted(tokens, "token"))
    cost = sum(task.cost or 0 for task in tasks)
    if cost >= 0.01:
        facts.append(format_dollars(cost))
    elif cost:
        facts.append("under $0.01")
    return facts


def _next_commands(status: api.RunStatus) -> list[tuple[str, str]]:
    """Return (command, effect) pairs: to see a problem, to continue, and to see what landed."""
    commands = [(step.command, step.effect) for step in status.next]
    if status.live:
        return commands
    tasks = status.tasks
    commands = _commands_to_look_first(status) + commands
    if status.close:
        commands.append((status.close, "close the landed tasks in your tracker"))
    commits = [task.commit[:8] for task in tasks if task.commit]
    target = shlex.quote(status.target or "HEAD")
    if len(commits) > _COMMITS_NAMED:
        commands.append((f"git log --stat {target}", "see what landed"))
    elif commits:
        commands.append((f"git show --stat {' '.join(commits)}", "see what landed"))
    if commits and (branch := _branch_to_merge_into(status)):
        commands.append((f"git merge {target}", f"bring the landed work into {branch}"))
    return commands


def _commands_to_look_first(status: api.RunStatus) -> list[tuple[str, str]]:
    """Return the commands that show what the user is about to retry or approve."""
    commands = []
    failed = [task for task in status.tasks if task.state == "failed" and task.dispatch]
    if failed:
        name = api.task_name(out.project(), status.run or "", failed[0].id)
        commands.append((f"agentkit show {name}", "see why the task failed"))
    to_approve = [task for task in status.tasks if task.reason in _NEEDS_APPROVAL]
    if to_approve:
        name = api.task_name(out.project(), status.run or "", to_approve[0].id)
        commands.append((f"agentkit diff {name}", "read the change before you land it"))
    return commands


def _branch_to_merge_into(status: api.RunStatus) -> str | None:
    """Return the current branch, if the run landed on another and this one lacks its commits."""
    project = out.project()
    run = project.ledger.run_if_known(status.run or "")
    if run is None or run.target == run.branch:
        return None
    repo = project.repo
    head, tip = repo.commit("HEAD"), repo.tip(run.target)
    if head is None or tip is None or repo.contains(head, tip):
        return None
    return repo.branch()
