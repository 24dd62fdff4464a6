import json
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.plan.task import Plan, Task
from agentkit.plans.readers.doflow_state import read_doflow_dispatches, read_doflow_state

TASKS = tuple(Task(id=f"A.{number}", text="a") for number in range(1, 6))
PLAN = Plan(path="agent-docs/doflow/1_Login/plan.md", slug="1_login", format="doflow", tasks=TASKS)
LEDGER, STORE = "task-attempts/1_Login.json", "dispatch/1_Login.json"
NO_SUCH_PID = 2**30


def write(root, path, value):
    file = root / ".doflow/state" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(value if isinstance(value, str) else json.dumps(value))


def attempts(*pairs):
    return {"attempts": [{"state": state, "result": result} for state, result in pairs]}


def test_completed_and_running_tasks(tmp_path):
    assert not any(read_doflow_state(tmp_path, PLAN))
    tasks = {
        "A.1": attempts(("released", None), ("finished", "COMPLETED")),
        "A.2": attempts(("active", None)),
        "A.3": attempts(("finished", "BLOCKED")),
    }
    dispatches = {
        "d-3": {"task": "A.3", "phase": "ended", "disposition": "failed"},
        "d-4": {"task": "A.4", "phase": "admitted", "new": 1},
        "d-5": {"task": "A.5", "phase": "ended", "disposition": "completed"},
    }
    write(tmp_path, LEDGER, {"version": 1, "planPath": PLAN.path, "tasks": tasks})
    write(tmp_path, STORE, {"version": 1, "dispatches": dispatches})

    assert read_doflow_state(tmp_path, PLAN) == ({"A.1", "A.5"}, {"A.2", "A.4"}, ())


def test_a_lease_whose_holder_died_is_not_running(tmp_path):
    write(tmp_path, LEDGER, {"tasks": {"A.1": attempts(("active", None))}})
    dispatches = {"d-1": {"task": "A.1", "phase": "integrating"}}
    for pid, running in ((os.getpid(), {"A.1"}), (NO_SUCH_PID, set())):
        lease = {"dispatchId": "d-1", "holder": {"pid": pid}}
        write(tmp_path, STORE, {"dispatches": dispatches, "lease": lease})

        assert read_doflow_state(tmp_path, PLAN).running == running


def test_an_unknown_version_or_a_torn_file_is_a_warning(tmp_path):
    write(tmp_path, LEDGER, {"version": 9, "tasks": {"A.1": attempts(("finished", "COMPLETED"))}})
    write(tmp_path, STORE, '{"dispatches": {')

    state = read_doflow_state(tmp_path, PLAN)

    assert state.completed == {"A.1"}
    assert "unknown version 9" in state.warnings[0]
    assert STORE in state.warnings[1]


def test_envelopes_by_task_or_prefix(tmp_path):
    assert read_doflow_dispatches(tmp_path, "A.1") == []
    first, second = "d-" + "a" * 12, "d-" + "b" * 12
    handoff = {"slug": "login", "task": {"id": "D.1"}}
    write(tmp_path, f"dispatch-envelopes/{first}.handoff.json", handoff)
    write(tmp_path, f"dispatch-envelopes/{first}.sources.json", [])
    write(tmp_path, f"dispatch-envelopes/{second}.result.json", {"task": "D.1"})

    assert [found.id for found in read_doflow_dispatches(tmp_path, "d.1")] == [first, second]
    (found,) = read_doflow_dispatches(tmp_path, "d-aa")
    assert (found.task, found.slug, found.handoff, found.result) == ("D.1", "login", handoff, None)
    assert read_doflow_dispatches(tmp_path, "login:D.1") == [found]


KEYS = ["tasks", "attempts", "dispatches", "task", "lease", "holder", "pid", "run", "version"]
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["A.1", "active"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(VALUES)
def test_any_shape_is_tolerated(tmp_path_factory, value):
    root = tmp_path_factory.mktemp("doflow")
    for path in (LEDGER, STORE, f"dispatch-envelopes/d-{'0' * 12}.handoff.json"):
        write(root, path, json.dumps(value))

    assert not read_doflow_state(root, PLAN).completed
    assert len(read_doflow_dispatches(root, "d-0")) == 1
