"""Ralph's `prd.json`: user stories that run in turn, by priority, until each one `passes`."""

import re

from msgspec.structs import replace

from agentkit.core.plan.task import Plan, Task
from agentkit.plans.slugs import slugify, tracker_slug
from agentkit.plans.source import Source
from agentkit.plans.trackers import convert, members
from agentkit.plans.trackers.json_object import JsonObject
from agentkit.plans.trackers.json_text import JsonSource
from agentkit.plans.trackers.relations import link_tasks

_SIGNATURE = re.compile(r'"(?:user_?stories|passes)"\s*:|"stories"\s*:\s*\[\s*\{', re.I)
_STORY_LISTS = ("userStories", "stories", "tasks", "features")
_TEXT_PARTS = (
    ("description", ""),
    ("acceptanceCriteria", "Acceptance criteria"),
    ("acceptance", "Acceptance criteria"),
    ("steps", "Steps"),
    ("technicalNotes", "Technical notes"),
    ("notes", "Notes"),
)


def resembles(path: str, data: bytes) -> bool:
    return bool(_SIGNATURE.search(Source(path, data).text))


def parse(path: str, data: bytes, tag: str | None) -> Plan:
    source = JsonSource(path, data)
    top, stories = _read_stories(source)
    header = "\n\n".join(filter(None, (top.text("project"), top.text("description"))))
    has_stated_order = any(map(_dependencies, stories))
    ranked = []
    for number, story in enumerate(stories, 1):
        task = _build_task(source, top, story, number)
        members.validate(source, task.line, story)
        convert.warn_if_unusual(story, task, source.warn_about)
        task = replace(
            task, lineage=(header,) if header else (), needs_earlier=not has_stated_order
        )
        ranked.append((convert.priority_rank(story.one_line("priority")), number, task))
    tasks = link_tasks(source, [task for _, _, task in sorted(ranked)], source.warn_about)
    return Plan(
        path=path,
        slug=tracker_slug(path, "prd", "ralph"),
        format="ralph",
        tasks=tasks,
        warnings=source.warnings(),
    )


def tick(path: str, data: bytes, task: Task, done: bool, tag: str | None) -> bytes | None:
    source = JsonSource(path, data)
    top, stories = _read_stories(source)
    for number, story in enumerate(stories, 1):
        if not task.numbered and story.one_line("id").casefold() != task.id.casefold():
            continue
        current = _build_task(source, top, story, number)
        if current.key != task.key:
            continue
        if current.done == done:
            return data
        if key := story.spelling("passes"):
            return source.replace_value(story, key, done)
        return source.replace_value(story, members.status_key(story), "done" if done else "pending")
    return None


def _read_stories(source: JsonSource) -> tuple[JsonObject, list[JsonObject]]:
    top = source.parse()
    if isinstance(top, list):
        top = JsonObject(userStories=top)
    if isinstance(top, JsonObject):
        for key in _STORY_LISTS:
            if isinstance(top.get(key), list) and top.objects(key) == top.get(key):
                source.check_task_count(len(top.as_list(key)))
                return top, top.objects(key)
    raise source.unknown_format_error(
        'a Ralph plan looks like {"userStories": [{"id": "US-001", "title": ..., "passes": false}]}'
    )


def _build_task(source: JsonSource, top: JsonObject, story: JsonObject, number: int) -> Task:
    """Ralph writes each new feature over the last one, with the same ids and another branch."""
    line, story_id = source.line_at(story.start), story.one_line("id")
    task = convert.to_task(story, story_id or str(number), line, _TEXT_PARTS)
    passes = story.get("passes")
    if not isinstance(passes, bool | None):
        message = 'the value of "passes" is not true or false'
        raise source.error(members.ERROR_CODE, line, message, "write it without quotes")
    if passes is not None:
        task = replace(task, done=passes)
    if task.done:
        task = replace(task, optional=False, aside=None)
    feature = slugify(top.one_line("branchName")) or None
    return replace(task, numbered=not story_id, namespace=feature, depends_on=_dependencies(story))


def _dependencies(story: JsonObject) -> tuple[str, ...]:
    return tuple(name for key in members.dependency_keys(story) for name in story.strings(key))
