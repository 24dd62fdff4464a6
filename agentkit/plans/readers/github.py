"""Make a plan of GitHub issues, with sub-issues and blockers as its graph.

An issue's text may be a stranger's. So it is only text: no field, path or dependency is read from
it, and its hidden comments and invisible characters are left out.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agentkit.core.layout import GITHUB_PLAN
from agentkit.core.plan.task import Plan, Task
from agentkit.core.units import listed
from agentkit.git.remotes.issues import Issue, Relation
from agentkit.plans.slugs import slugify
from agentkit.plans.source import Source
from agentkit.plans.trackers.relations import link_tasks

_CODE_OR_HIDDEN = re.compile(
    r"""
      (?P<code> ^[ \t]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n .*? (?:^[ \t]*(?P=fence)|\Z)
              | (?<!\\)`[^`\n]+` )
    | ^\ {0,3}<!-- .*? (?:-->|\Z)          # a comment that starts a line
    | <!-- (?:(?!\n\n|<!--).)*? -->        # one within a paragraph
    | ^\[[^\]\n]*\]:\ (?:\#|<>)\ [^\n]*     # a link's definition that serves as one
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_INVISIBLE = ("Cc", "Cf", "Cs")
_NEEDED = "\n\t\u200c\u200d"
"""The last two join letters in Persian and Indic scripts, and in emoji."""
_FILLERS = re.compile("[\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0100-\U000e01ef]")


def text_of(issue: Issue) -> str:
    """Return the text that a worker gets, and that the user approves."""
    body = _CODE_OR_HIDDEN.sub(lambda match: match["code"] or "", _visible(issue.body or ""))
    return f"{_title(issue)}\n\n{body.strip()}".strip()


def build_plan(
    label: str,
    issues: Sequence[Issue],
    is_trusted: Callable[[Issue], bool],
    reference: Callable[[Issue], str],
) -> Plan:
    """Return the plan. An issue that may not run has the reason in its `ambiguity`."""
    source = Source(GITHUB_PLAN + label, b"")
    graph = _IssueGraph(issues)
    tasks, unapproved = [], []
    for issue in issues:
        task = replace(_build_task(source, graph, issue), closes=reference(issue))
        if not is_trusted(issue):
            task = _unapproved(task, issue, is_parent=bool(graph.inside(issue.sub_issues)))
            if task.ambiguity and not task.done:
                unapproved.append(f"#{issue.number}")
        tasks.append(task)
    if unapproved:
        how = "`agentkit issue NUMBER` shows an issue's text, and asks for it"
        source.warn(None, f"{listed(unapproved)} cannot run without your approval; {how}")
    linked = link_tasks(source, tasks, source.warn_about)
    return Plan(
        path=source.path,
        slug=slugify(f"github {label}"),
        format="github",
        tasks=linked,
        warnings=source.warnings(),
    )


class _IssueGraph:
    """The links among a plan's issues. They go by URL, since a link may leave the repository."""

    def __init__(self, issues: Sequence[Issue]) -> None:
        self._by_url = {issue.url: issue for issue in issues}

    def parent(self, issue: Issue) -> str | None:
        parent = self._by_url.get(issue.parent.url) if issue.parent else None
        return str(parent.number) if parent else None

    def inside(self, relation: Relation | None) -> list[Issue]:
        linked = relation.issues if relation else []
        return [self._by_url[other.url] for other in linked if other.url in self._by_url]

    def open_outside(self, relation: Relation | None) -> list[str]:
        """Return the linked issues that are open, or may be, and are not in the plan."""
        if relation is None:
            return []
        urls = [other.url for other in relation.issues if other.is_open]
        unseen = [] if relation.is_complete else ["issues that gh does not show"]
        return [url for url in urls if url not in self._by_url] + unseen

    def outside_blockers(self, issue: Issue) -> list[str]:
        """Return what an issue waits for that no run of this plan can finish."""
        found = self.open_outside(issue.blocked_by)
        blockers, seen = self.inside(issue.blocked_by), set()
        while blockers:  # a blocker is not finished until all its sub-issues are
            blocker = blockers.pop()
            if blocker.url not in seen:
                seen.add(blocker.url)
                found += self.open_outside(blocker.sub_issues)
                blockers += self.inside(blocker.sub_issues)
        return found


def _build_task(source: Source, graph: _IssueGraph, issue: Issue) -> Task:
    name = f"#{issue.number}"
    task = Task(
        id=str(issue.number),
        text=text_of(issue),
        parent=graph.parent(issue),
        depends_on=tuple(str(other.number) for other in graph.inside(issue.blocked_by)),
        own_order=True,
    )
    awaited = graph.outside_blockers(issue)
    elsewhere = graph.open_outside(issue.sub_issues)
    if graph.inside(issue.sub_issues):
        if elsewhere:
            source.warn(None, f"{name} has open sub-issues outside this plan: {listed(elsewhere)}")
    elif elsewhere:
        awaited += elsewhere
    elif issue.sub_issues and issue.sub_issues.total_count:
        again = f"for any work of its own, run {task.id} with --again"
        source.warn(None, f"{name} counts as done, because its sub-issues are closed; {again}")
        return replace(task, done=True)
    if not awaited:
        return task
    cause = f"{name} waits for {listed(awaited)}, which this plan does not have"
    source.warn(None, cause)
    return replace(task, ambiguity=cause)


def _unapproved(task: Task, issue: Issue, *, is_parent: bool) -> Task:
    if is_parent:  # it never runs, but its sub-issues' workers would read it
        return replace(task, text=f"Issue #{issue.number}")
    cause = (
        f"#{issue.number} is by {issue.login}, who is not known to have write access; "
        f"to read its text and approve it, run `agentkit issue {issue.number}`"
    )
    return replace(task, text=_title(issue), ambiguity=cause)


def _title(issue: Issue) -> str:
    return " ".join(_visible(issue.title).split()) or f"Issue #{issue.number}"


def _visible(text: str) -> str:
    text = _FILLERS.sub("", text)
    return "".join(c for c in text if c in _NEEDED or unicodedata.category(c) not in _INVISIBLE)
