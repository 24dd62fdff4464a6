"""Each gate's rule, called in process on a made-up change."""

import msgspec
import pytest

from agentkit.core.changes import Change
from agentkit.core.plan.task import Task
from agentkit.core.settings import Settings
from agentkit.core.states import FailureClass
from agentkit.engine.dispatch.inspection import Inspection
from agentkit.engine.gates.candidate import Candidate
from agentkit.engine.gates.table import GATES


def change(path, status="A", source=None):
    return Change(path=path, status=status, source=source, mode="100644", blob="")


def objection(gates, changes, *, lines=1, conflicts=None, missed_files=False, has_checks=False):
    """Return the first objection to a change by a task whose files are `src/`."""
    outside = tuple(path for c in changes for path in c.paths if not path.startswith("src/"))
    candidate = Candidate(
        inspection=Inspection(tuple(changes), outside, lines, [], [], conflicts or {}, None, {}),
        task=Task(id="T1", text="One", files=("src/",)),
        settings=msgspec.convert({"gates": gates}, Settings),
        approved=False,
        has_checks=has_checks,
        missed_files=missed_files,
        repo=None,
        hooks=None,
    )
    return next(filter(None, (gate(candidate) for gate in GATES)), None)


MOVED_IN = change("src/README.md", "R", source="README.md")
COPIED_IN = change("src/README.md", "C", source="README.md")


@pytest.mark.parametrize(
    ("gates", "changes", "message"),
    [
        ({"scope": "enforce"}, [change("src/a"), change("b")], "outside the task's files: b"),
        ({"scope": "enforce"}, [MOVED_IN], "outside the task's files: README.md"),
        ({"forbidden": ["*.sql"]}, [change("src/a.sql")], "forbidden path was changed: src/a.sql"),
        ({"forbidden": ["/README.md"]}, [MOVED_IN], "forbidden path was changed: README.md"),
        ({}, [change(".agentkit.toml")], "forbidden path was changed: .agentkit.toml"),
        ({}, [change(".agentkit/mine")], "forbidden path was changed: .agentkit/mine"),
        ({"required": ["tests/"]}, [change("src/a")], "required path was not changed: tests/"),
        ({"min_files": 2}, [change("src/a")], "only 1 file changed; [gates] min_files is 2"),
        ({"min_lines": 3}, [change("src/a")], "only 1 line changed; [gates] min_lines is 3"),
    ],
)
def test_a_gate_names_what_it_refuses(gates, changes, message):
    failure = objection(gates, changes)

    assert failure.kind is FailureClass.GATE
    assert failure.message.endswith(message)


@pytest.mark.parametrize("gates", [{"scope": "enforce"}, {"forbidden": ["/README.md"]}])
def test_the_source_of_a_copy_is_not_changed(gates):
    assert objection(gates, [COPIED_IN]) is None


def test_conflict_markers_are_refused_except_where_allowed():
    changes, conflicts = [change("src/a")], {"src/a": 2}

    assert objection({}, changes, conflicts=conflicts).message == "conflict markers in src/a:2"
    assert objection({"allow_markers": ["src/"]}, changes, conflicts=conflicts) is None


def test_no_change_fails_unless_there_is_no_minimum():
    assert objection({}, []).kind is FailureClass.NO_CHANGES
    assert objection({"min_files": 0}, []) is None


def test_missing_all_of_the_tasks_files_needs_a_check():
    assert "none of the task's files" in objection({}, [change("b")], missed_files=True).message
    assert objection({}, [change("b")], missed_files=True, has_checks=True) is None
