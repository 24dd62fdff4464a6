"""Print the list of what needs the user. Many tasks with one cause share an entry."""

from __future__ import annotations

from collections import defaultdict

from agentkit import api
from agentkit.cli.render import flags, summary
from agentkit.cli.render.output import out
from agentkit.core.flags.flag import FlagKind
from agentkit.core.units import counted, listed

_FEWEST_TO_GROUP = 4
_MOST_ENTRIES_ON_A_TERMINAL = 20


def print_list(status: api.Status) -> set[str]:
    """Print the list. Return the ids of the tasks in the status's run that it has described."""
    items = [item for item in status.attention if not item.is_only_unchecked]
    unchecked = [item.task for item in status.attention if _has_landed_unchecked(item)]
    groups = _grouped(items)
    if out.is_terminal:
        groups = groups[:_MOST_ENTRIES_ON_A_TERMINAL]
    shown = [item for group in groups for item in group]
    if items:
        out.line((f"Needs you: {counted(len(items), 'task')}", "bold"))
        _print_groups(groups)
    else:
        out.line(("Nothing needs you." if not unchecked else "Needs you:", "bold"))
    if len(shown) < len(items):
        out.line((f"({len(items) - len(shown):,} more; `agentkit review` shows each)", "dim"))
    if unchecked:
        out.line((f"{len(unchecked):,} landed with no check: {listed(unchecked)}", "yellow"))
    _print_rest(status.rest)
    for other in status.unmerged:
        out.line(("note: ", "yellow"), other.advice)
    if status.attention:
        out.line(("next: ", "cyan"), "agentkit review  ", ("go through this list", "dim"))
    out.line()
    return {item.task for item in shown if item.run == status.run}


def _has_landed_unchecked(item: api.AttentionItem) -> bool:
    return item.state.succeeded and any(flag.kind is FlagKind.UNCHECKED for flag in item.flags)


def _grouped(items: list[api.AttentionItem]) -> list[list[api.AttentionItem]]:
    """Keep the list's order, but join the tasks of a run about which it would say the same."""
    alike = defaultdict(list)
    for item in items:
        alike[_cause(item)].append(item)
    groups = []
    for item in items:
        others = alike[_cause(item)]
        if item.questions or len(others) < _FEWEST_TO_GROUP:
            groups.append([item])
        elif item is others[0]:
            groups.append(others)
    return groups


def _cause(item: api.AttentionItem) -> object:
    return item.run, item.state, item.reason, item.message, item.flags


def _print_groups(groups: list[list[api.AttentionItem]]) -> None:
    project = out.project()
    branch = project.repo.branch()
    names = [_name(project, group) for group in groups]
    name_width = max(map(len, names))
    state_width = max(len(group[0].state) for group in groups)
    for name, group in zip(names, groups, strict=True):
        item = group[0]
        title = item.title if len(group) == 1 else listed([each.title for each in group], 2)
        where = "" if item.target == branch else f"  (on {item.target})"
        out.line(
            (f"{name:{name_width}}  ", "bold"),
            (f"{item.state:{state_width}}  ", summary.COLOURS[item.state]),
            summary.shortened(title, taken=name_width + state_width + len(where) + 4),
            (where, "dim"),
        )
        for line in _details(group):
            out.line(summary.indented(out.safe(line), 4))


def _name(project: api.Project, group: list[api.AttentionItem]) -> str:
    if len(group) > 1:
        return counted(len(group), "task")
    return api.task_name(project, group[0].run, group[0].task)


def _details(group: list[api.AttentionItem]) -> list[str]:
    item, is_alone = group[0], len(group) == 1
    lines = [] if is_alone else [listed([each.task for each in group], 12)]
    if item.message and not item.questions and not item.state.succeeded:
        failure = item.reason if item.state == "failed" else None
        lines.append(summary.explanation(failure, item.message))
    for question in item.questions:
        lines += summary.question_lines(question)
    own_flags = [flag for flag in item.flags if flag.kind is not FlagKind.UNCHECKED]
    lines += flags.lines(own_flags if item.state.succeeded else item.flags, item.reason)
    if item.branch and is_alone:
        lines.append(f"the work is saved on {item.branch}")
    if item.hint:
        lines.append(f"-> {item.hint}")
    return lines


def _print_rest(rest: api.Rest) -> None:
    counts = {
        "landed with no flag": rest.landed,
        "in progress": rest.in_progress,
        "not started": rest.not_started,
        "landed earlier, and not searched for flags": rest.older,
    }
    parts = [f"{count:,} {label}" for label, count in counts.items() if count]
    if parts:
        out.line((f"The rest: {', '.join(parts)}.", "dim"))
