"""A small plan in each of several tools' formats. Each has two open tasks, which run in turn."""

import json
from typing import NamedTuple


class Sample(NamedTuple):
    format: str
    files: dict[str, str]
    """The first file has the first open task."""
    open_ids: tuple[str, str]
    in_brief: tuple[str, ...]
    """What the first task's worker must be told, besides the task's title."""
    tick: dict[str, tuple[str, ...]]
    """The lines that are new in each file once the first task has landed."""


SUPERPOWERS = """\
# Export Implementation Plan

> **For agentic workers:** REQUIRED SUB-SKILL: Use superpowers:executing-plans for every task.

**Goal:** Export reports as CSV. The design is in `docs/superpowers/specs/export-design.md`.

## Part A

### Task A1: Add the writer

**Files:**
- Create: `src/export.py`
- Modify: `src/report.py:12-30` (see `docs/notes.md`)
- Check: `git log`

- [ ] **Step 1: Write the failing test**

````markdown
### Task 9: A sample
- [ ] **Step 1: Not a step**
````

- Check: `git status`
- [ ] **Step 2: Commit**

### Task A2: Add the command

- [ ] **Step 1: Call the writer, as after Task 7**
"""

STORIES = [
    {"id": "US-001", "title": "Add the command", "priority": 3, "passes": False},
    {"id": "US-002", "title": "Add the model", "priority": 1, "passes": True},
    {
        "id": "US-003",
        "title": "Add the writer",
        "acceptanceCriteria": ["Commas are quoted"],
        "priority": 2,
        "passes": False,
    },
]
PRD = {"branchName": "ralph/export", "description": "Reports as CSV", "userStories": STORIES}

FIX_PLAN = """\
# Fix plan
## High Priority
- [ ] Add the writer
## Low Priority
- [ ] Add the command
## Future Enhancements
- [ ] Add Excel
## Completed
- [x] Add the model
"""

CURSOR = """\
---
name: Export
overview: Goal: reports as CSV
todos:
  - id: writer
    content: Add the writer
    status: pending
  - id: command
    content: "Add the command"
---

# Export

### 1.1 Quoting
- [ ] Commas are quoted
"""


def backlog_task(task_id, title, status="To Do", more=""):
    return (
        f"---\nid: {task_id}\ntitle: {title}\nstatus: {status}\nreporter: @ann\n"
        f"created_date: '2026-01-05'\n{more}---\n\n## Acceptance Criteria\n"
        "<!-- AC:BEGIN -->\n- [ ] #1 Commas are quoted\n<!-- AC:END -->\n"
    )


def story(number, title, status="ready-for-dev"):
    return (
        f"# Story {number}: {title}\n\nStatus: {status}\n\n## Tasks / Subtasks\n\n"
        "- [ ] Task 1: Quote (AC: 1)\n  - [ ] 1.1 Commas\n\n## Dev Notes\n\nFollow RFC 4180.\n\n"
        "## Code Review\n\n- [ ] Reviewed\n"
    )


SPRINT = """\
story_location: {project-root}/_bmad-output/implementation-artifacts
development_status:
  epic-1: in-progress
  1-1-model: review
  1-2-writer: ready-for-dev  # next
  1-10-command: ready-for-dev
  1-11-excel: backlog
  epic-1-retrospective: optional
"""

ROADMAP = """\
- [ ] **Phase 1: Writer** - CSV
- [ ] **Phase 2: Command**

### Phase 1: Writer
**Depends on**: Nothing (first phase)
- [x] 01-01: Model
- [ ] 01-02-PLAN.md — Writer

### Phase 2: Command
**Depends on**: Phase 1 (needs v3.0)
- [ ] 02-01: Command

| Phase | Plans Complete | Status | Completed |
| 1. Writer | 1/2 | In progress | - |
"""


def gsd_plan(objective, fields="wave: 1\ndepends_on: []\n"):
    return (
        f"---\n{fields}files_modified: [src/export.py]\n---\n\n<objective>\n{objective}.\n"
        "</objective>\n\n<execution_context>\n@~/workflow.md\n</execution_context>\n\n"
        '<tasks>\n<task type="auto">\n<done>Commas are quoted</done>\n</task>\n</tasks>\n\n'
        "<output>\nCreate the summary.\n</output>\n"
    )


BMAD, PHASES = "_bmad-output/implementation-artifacts", ".planning/phases"
SAMPLES = {
    "superpowers": Sample(
        "superpowers",
        {
            "docs/superpowers/plans/2026-01-05-export.md": SUPERPOWERS,
            "docs/superpowers/specs/export-design.md": "Follow RFC 4180.\n",
        },
        ("A1", "A2"),
        ("Export reports as CSV", "Follow RFC 4180", "Step 2: Commit"),
        {
            "docs/superpowers/plans/2026-01-05-export.md": (
                "- [x] **Step 1: Write the failing test**",
                "- [x] **Step 2: Commit**",
            )
        },
    ),
    "ralph": Sample(
        "ralph",
        {"prd.json": json.dumps(PRD, indent=1), "progress.txt": "Follow RFC 4180.\n"},
        ("US-003", "US-001"),
        ("Reports as CSV", "Commas are quoted", "Follow RFC 4180"),
        {"prd.json": ('   "passes": true',)},
    ),
    "fix_plan": Sample(
        "checklist",
        {".ralph/fix_plan.md": FIX_PLAN, ".ralph/specs/csv.md": "Follow RFC 4180.\n"},
        ("1", "2"),
        ("Follow RFC 4180",),
        {".ralph/fix_plan.md": ("- [x] Add the writer",)},
    ),
    "cursor": Sample(
        "cursor",
        {".cursor/plans/export_1a2b3c4d.plan.md": CURSOR},
        ("writer", "command"),
        ("Goal: reports as CSV", "Commas are quoted"),
        {".cursor/plans/export_1a2b3c4d.plan.md": ("    status: completed",)},
    ),
    "backlog": Sample(
        "backlog",
        {
            "backlog/tasks/task-3 - Writer.md": backlog_task(
                "TASK-3", "Add the writer", more="dependencies: [task-1]\n"
            ),
            "backlog/tasks/task-2 - Command.md": backlog_task(
                "task-2", "Add the command", more="dependencies:\n  - task-003\n"
            ),
            "backlog/tasks/readme.md": "Tasks live here.\n",
            "backlog/completed/task-1 - Model.md": backlog_task("task-1", "Model", "Shipped"),
            "backlog/archive/tasks/task-2 - Dropped.md": backlog_task("task-2", "Dropped"),
            "backlog/config.yml": 'statuses: ["To Do", "In Progress", "Shipped", "Wontfix"]\n',
        },
        ("TASK-3", "task-2"),
        ("Commas are quoted",),
        {"backlog/tasks/task-3 - Writer.md": ("status: Shipped",)},
    ),
    "bmad": Sample(
        "bmad",
        {
            f"{BMAD}/1-2-writer.md": story("1.2", "Add the writer"),
            f"{BMAD}/stories/1-10-command.md": story("1.10", "Add the command"),
            f"{BMAD}/sprint-status.yaml": SPRINT,
            "_bmad-output/project-context.md": "Use the csv module.\n",
        },
        ("1.2", "1.10"),
        ("Follow RFC 4180", "Use the csv module"),
        {
            f"{BMAD}/1-2-writer.md": (
                "Status: review",
                "- [x] Task 1: Quote (AC: 1)",
                "  - [x] 1.1 Commas",
            ),
            f"{BMAD}/sprint-status.yaml": ("  1-2-writer: review  # next",),
        },
    ),
    "gsd": Sample(
        "gsd",
        {
            f"{PHASES}/01-writer/01-02-PLAN.md": gsd_plan("Add the writer", "depends_on: [01]\n"),
            f"{PHASES}/01-writer/01-01-PLAN.md": gsd_plan("Add the model"),
            f"{PHASES}/01-writer/01-01-SUMMARY.md": "Done.\n",
            f"{PHASES}/02-command/02-01-PLAN.md": gsd_plan("Add the command"),
            ".planning/ROADMAP.md": ROADMAP,
            ".planning/PROJECT.md": "Follow RFC 4180.\n",
        },
        ("01-02", "02-01"),
        ("Commas are quoted", "Follow RFC 4180"),
        {
            ".planning/ROADMAP.md": (
                "- [x] **Phase 1: Writer** - CSV",
                "- [x] 01-02-PLAN.md — Writer",
                "| 1. Writer | 2/2 | Complete | - |",
            )
        },
    ),
}
