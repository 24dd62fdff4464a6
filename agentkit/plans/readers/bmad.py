"""BMAD: a file for each story, and usually `sprint-status.yaml`, which lists them in order.

A story is one task, and its boxes are steps. A developer leaves a story in review, so agentkit
writes that status, and counts it as done.
"""

import posixpath
import re
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.task import CANCELLED, Plan, Task
from agentkit.plans import conflicts, ids
from agentkit.plans.citations import paths_in
from agentkit.plans.plan_files import Edits, PlanFiles
from agentkit.plans.source import Source
from agentkit.plans.trackers.convert import fold_status, is_dropped
from agentkit.plans.trackers.folder_plan import FolderPlan
from agentkit.plans.trackers.yaml_fields import Value, front_matter, whole_file

SPRINT_FILE = "sprint-status.yaml"

_NOT_A_STORY = re.compile(r"(?:\w+-)?epic-[\w.]+(?:-\d+)?|.*-retro(?:spective)?")
_NUMBER = re.compile(
    r"(?:story-)?((?:[a-z]+-?)?\d+[a-z]?[-.]\d+[a-z]?(?:[-.]\d\d?[a-z]?)*)(?=[-._]|$)", re.I
)
_TITLE = re.compile(r"^# +(?:User )?Story +(\S*\d[^\s:]*):?[ \t:—–-]*(.*)", re.M)
_STATUS = re.compile(
    r"(?:\A|(?<=[\r\n]))(?:#+ )?\**Status\**(?::|(?=\s*[\r\n]))[^\w#<]*(\w[\w -]*?)"
    r"(?= *(?:[^\w -]| - |\Z))",
    re.I,
)
_DONE = re.compile(
    r"(?:done|(?:dev)?completed?|implemented|(?:readyfor|in|code)?(?:review|done))(?:on)?\d*"
)
_OPEN = (
    "",
    "todo",
    "ready",
    "readyfordev",
    "readyfordevelopment",
    "inprogress",
    "approved",
    "drafted",
    "contexted",
)
_STEPS_HEADING = re.compile(r"\W*tasks\b", re.I)
_OLD_CONFIG = ".bmad-core/core-config.yaml"


class _Story(NamedTuple):
    id: str
    path: str
    text: str
    status: str


def holds(files: PlanFiles, path: str) -> bool:
    if files.is_folder(path):
        if SPRINT_FILE in files.names(path):
            return True
        return any(_read_story(files, file) for file in _story_files(files, path, depth=0))
    return path.endswith(".md") and files.has(path) and _read_story(files, path) is not None


def read(files: PlanFiles, path: str) -> Plan:
    plan = FolderPlan(path, "bmad")
    is_whole = files.is_folder(path)
    sprint_path = _sprint_file(files, path if is_whole else posixpath.dirname(path))
    listed = _sprint_entries(files.source(sprint_path)) if sprint_path else {}
    unlisted = {}
    for file in _story_files(files, path) if is_whole else [path]:
        if story := _read_story(files, file):
            unlisted[_stem(file)] = story
        elif file.endswith(".story.md"):
            plan.warn(file, "this file is skipped; a story needs a `# Story` title and a status")
    own_files = {key: unlisted.pop(key) for key in listed if key in unlisted}

    tasks = []
    for key, value in listed.items():
        story = own_files.get(key) or _take_renamed(unlisted, key)
        if story or is_whole:
            tasks.append(_listed_task(plan, key, value.text(), story))
    taken = {task.id for task in tasks}
    for name, story in sorted(unlisted.items(), key=lambda item: ids.sort_key(item[1].id)):
        task = _story_task(plan, story, story.status)
        if task.id in taken:
            task = replace(task, id=name)
        if listed and is_whole and not task.done:
            plan.warn_about(task, f"{task.id} is not in {SPRINT_FILE}, so it runs only if named")
            task = replace(task, optional=True, aside=f"not in {SPRINT_FILE}")
        taken.add(task.id)
        tasks.append(task)
    _warn_of_gaps(plan, tasks)
    return plan.build(_in_order(files, tasks))


def tick(files: PlanFiles, task: Task, done: bool, summary: str) -> Edits:
    """Tick the story's steps, and set its status in both files."""
    assert task.source is not None
    edits: Edits = {}
    sprint_path = _sprint_file(files, posixpath.dirname(task.source))
    status = "review" if done else "ready-for-dev"
    if sprint_path:
        sprint = files.source(sprint_path)
        entries = _sprint_entries(sprint)
        same_id = (value for key, value in entries.items() if _story_id(key) == task.id)
        value = entries.get(_stem(task.source)) or next(same_id, None)
        if value and _is_done(value.text()) != done:
            edits[sprint_path] = sprint.encode(value.replaced_in(sprint.text, status))
    source = files.source(task.source)
    old = _STATUS.search(source.text)
    if old is None or _is_done(old[1]) == done:
        return edits
    if not sprint_path and old[1][0].isupper():  # the words of BMAD 4
        status = "Ready for Review" if done else "Approved"
    text = _with_steps_ticked(source, done)
    old = _STATUS.search(text) or old
    edits[task.source] = source.encode(text[: old.start(1)] + status + text[old.end(1) :])
    return edits


def _with_steps_ticked(source: Source, done: bool) -> str:
    from agentkit.plans.markdown.outline import read_outline, with_ticks  # only a tick needs it

    steps = [
        item
        for item in read_outline(source).items
        if any(_STEPS_HEADING.match(heading.title) for heading in item.headings)
    ]
    return with_ticks(source, steps, done)


def _sprint_file(files: PlanFiles, folder: str) -> str | None:
    """Return the sprint's file, which may be up to two folders above the stories."""
    for _ in range(3):
        if SPRINT_FILE in files.names(folder):
            return posixpath.join(folder, SPRINT_FILE)
        folder = posixpath.dirname(folder)
    return None


def _sprint_entries(source: Source) -> dict[str, Value]:
    """Return each story's status by its key, such as `3-2-login-form`."""
    entries = whole_file(source).get("development_status").members()
    stories = {key: value for key, value in entries.items() if not _NOT_A_STORY.fullmatch(key)}
    hint = "under `development_status:`, give each story a line such as `1-2-login: done`"
    if not entries:
        raise source.error("unknown-plan-format", None, "the file lists no stories", hint)
    for key, value in stories.items():
        if not value.text():
            line = source.line_at(value.start)
            raise source.error("unknown-plan-format", line, f"{key} has no status", hint)
    return stories


def _story_files(files: PlanFiles, folder: str, depth: int = 2) -> list[str]:
    """Return the files that may be stories, in a folder and in subfolders down to this depth."""
    paths = [path for path in files.files_in(folder) if path.endswith(".md")]
    if SPRINT_FILE not in files.names(folder):
        paths = [path for path in paths if _NUMBER.match(_stem(path))]
    for subfolder in files.folders_in(folder) if depth else []:
        paths += _story_files(files, subfolder, depth - 1)
    return paths


def _stem(path: str) -> str:
    return posixpath.basename(path).removesuffix(".md")


def _take_renamed(stories: dict[str, _Story], key: str) -> _Story | None:
    """Remove and return the story with a key's number, unless it is named after something else."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W\d_]+", name.lower())) - {"story"}

    for name, story in stories.items():
        is_alike = not (words(name) and words(key)) or not words(name).isdisjoint(words(key))
        if story.id == _story_id(key) and is_alike:
            return stories.pop(name)
    return None


def _warn_of_gaps(plan: FolderPlan, tasks: list[Task]) -> None:
    """BMAD takes the next story that is ready, even if the one before it is not."""
    for earlier, task in pairwise(tasks):
        is_skipped = earlier.optional and earlier.aside != CANCELLED
        if is_skipped and not (task.done or task.optional):
            plan.warn_about(task, f"{task.id} runs without {earlier.id}, which is {earlier.aside}")


def _read_story(files: PlanFiles, path: str) -> _Story | None:
    source = files.source(path)
    _, body = front_matter(source)
    title, status = _TITLE.search(body, 0, 500), _STATUS.search(source.text)
    if title is None or status is None:
        return None
    if not _is_done(status[1]):
        conflicts.refuse_markers(source)
    number = _NUMBER.match(posixpath.basename(path))
    story_id = _story_id(number[1] if number else title[1])
    text = f"{title[2] or title[0]}\n\n{_STATUS.sub('', body[title.end() :], count=1).strip()}"
    return _Story(story_id, path, text, status[1])


def _story_id(key: str) -> str:
    """Return `3.2` for `3-2-login-form`. A key with no number is its own id."""
    number = _NUMBER.match(key)
    return re.sub(r"-(?=\d)", ".", number[1]) if number else key


def _is_done(status: str) -> bool:
    return bool(_DONE.fullmatch(fold_status(status)))


def _listed_task(plan: FolderPlan, key: str, status: str, story: _Story | None) -> Task:
    """Return the task for a line of the sprint's file. It is done if either file says so."""
    if story is None:
        title = _NUMBER.sub("", key, count=1).replace("-", " ").strip() or key
        task = Task(id=_story_id(key), text=title, done=_is_done(status))
        if task.done:
            return task
        cause = f"{task.id} has no story file yet; write the story with BMAD first"
        if fold_status(status) in _OPEN:
            plan.warn_about(task, cause)
        aside = CANCELLED if is_dropped(status) else "not written yet"
        return replace(task, optional=True, aside=aside, ambiguity=cause)
    if _is_done(story.status) and not _is_done(status):
        conflict = f"its file says {story.status}, although {SPRINT_FILE} says {status}"
        plan.warn(story.path, f"{story.id} counts as done, because {conflict}")
        status = story.status
    return _story_task(plan, story._replace(id=_story_id(key)), status)


def _story_task(plan: FolderPlan, story: _Story, status: str) -> Task:
    task = Task(id=story.id, text=story.text, source=story.path, done=_is_done(status))
    if task.done:
        return task
    task = replace(task, mentions=paths_in(story.text))
    if fold_status(status) in _OPEN:
        return task
    if is_dropped(status):
        return replace(task, optional=True, aside=CANCELLED)
    plan.warn_about(task, f"{task.id} has the status {status}, so it runs only if you name it")
    return replace(task, optional=True, aside=status.lower())


def _in_order(files: PlanFiles, tasks: list[Task]) -> list[Task]:
    """Make each epic a phase, in which each story builds on those before it. Add the documents."""
    always: list[str] = []
    if files.has(_OLD_CONFIG):
        always = whole_file(files.source(_OLD_CONFIG)).get("devLoadAlwaysFiles").texts()
    ranks: dict[str, int] = {}
    epic, ordered = "", []
    for task in tasks:
        if "." in task.id:
            epic = task.id.partition(".")[0]
        story_context = (task.source or "").removesuffix(".md") + ".context.xml"
        context = [*always, story_context] if files.has(story_context) else always
        rank = ranks.setdefault(epic, len(ranks))
        ordered.append(
            replace(
                task,
                phase=epic or None,
                phase_rank=rank,
                needs_earlier=True,
                context=tuple(context),
            )
        )
    return ordered
