"""The pure scheduler: which tasks may start, and which never can."""

from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.paths import overlap
from agentkit.core.plan.drawing import describe_plan
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Outcome, Scheduler, Stalled
from agentkit.core.plan.task import Plan, Task
from agentkit.plans import parse_plan

OK, FAILED, PARKED, MANUAL = Outcome
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def scheduler_of(*items, **state):
    text = "".join(f"- [ ] {item}\n" for item in items)
    return Scheduler(Graph(parse_plan("PLAN.md", text.encode()).tasks), **state)


def started(scheduler):
    return [task.id for task in iter(scheduler.start, None)]


def offered(scheduler):
    """All that could start now. Each is refused, so none does."""
    seen = set()
    assert scheduler.start(lambda task: seen.add(task.id)) is None
    return seen


def test_the_longest_path_starts_first():
    scheduler = scheduler_of("T1 [P] a", "T2 [P] b", "T3 c — depends-on: T2")

    assert started(scheduler) == ["T2", "T1"]


def test_a_task_may_leave_the_graph_before_its_end_is_reported():
    scheduler = scheduler_of("T1 a", active=["T2", "T3"])

    scheduler.finish("T2", OK)
    scheduler.requeue("T3")

    assert started(scheduler) == ["T1"]


def test_a_failure_skips_dependents_but_not_mere_neighbours():
    scheduler = scheduler_of("A.1 a", "A.2 b", "B.1 c", "C.1 d — depends-on: B.1")
    scheduler.finish(scheduler.start().id, FAILED)

    assert scheduler.take_stalled() == [Stalled(name, FAILED, "A.1") for name in ("B.1", "C.1")]
    assert scheduler.take_stalled() == []
    assert started(scheduler) == ["A.2"]


def test_order_holds_across_a_skipped_task():
    items = "T0 z", "T1 a", "T2 b — depends-on: T0", "T3 c"
    scheduler = scheduler_of(*items, ended={"T0": FAILED}, active=["T1"])

    assert started(scheduler) == []
    scheduler.finish("T1", OK)
    assert started(scheduler) == ["T3"]


def test_a_refused_task_stays_ready_and_hides_no_other():
    scheduler = scheduler_of("T1 a — files: x", "T2 b — files: x", "T3 c — files: x", active=["T1"])
    assert started(scheduler) == []
    scheduler.finish("T1", OK)

    assert scheduler.start(lambda task: task.id != "T2").id == "T3"
    scheduler.finish("T3", OK)
    assert started(scheduler) == ["T2"]


def test_a_parked_task_that_succeeds_after_all_frees_its_dependents():
    scheduler = scheduler_of("A.1 a", "B.1 b", ended={"A.1": PARKED, "gone": OK})
    assert scheduler.take_stalled() == [Stalled("B.1", PARKED, "A.1")]

    scheduler.finish("A.1", OK)

    assert started(scheduler) == ["B.1"]


def test_a_failure_runs_down_a_long_chain_without_recursion():
    tasks = [Task(id=f"T{n}", text="", phase=str(n)) for n in range(5000)]

    assert len(Scheduler(Graph(tasks), ended={"T0": FAILED}).take_stalled()) == 4999


@st.composite
def plans(draw):
    count = draw(st.integers(1, 8))
    shuffled = draw(st.permutations(range(count)))  # dependencies follow it, so none is a cycle
    tasks = []
    for n in range(count):
        allowed = shuffled[: shuffled.index(n)]
        stated = (
            draw(st.lists(st.sampled_from(allowed), max_size=2, unique=True)) if allowed else []
        )
        task = Task(
            id=f"T{n}",
            text="",
            phase=draw(st.sampled_from("AABC")),
            files=draw(st.sampled_from([(), (), ("a",), ("a/x",), ("b",)])),
            depends_on=tuple(f"T{other}" for other in stated),
            parallel=draw(st.booleans()),
            own_order=bool(stated) and draw(st.booleans()),
        )
        tasks.append(task)
    return tasks


def naive_edges(tasks):
    """The rules pair by pair: {(earlier, later): is it hard}, and whether any edge was dropped."""
    phases = list(dict.fromkeys(task.phase for task in tasks))
    line = sorted(tasks, key=lambda task: phases.index(task.phase))
    place = {task.id: n for n, task in enumerate(line)}
    edges = {(name, task.id): True for task in tasks for name in task.depends_on}

    def before(name):
        found = {name}
        for _ in tasks:
            found |= {a for a, b in edges if b in found}
        return found

    implied = [
        (a.id, b.id, a.phase != b.phase)
        for i, a in enumerate(line)
        for j, b in enumerate(line)
        if i < j and not b.own_order
        if a.phase != b.phase or any(not (t.parallel or t.own_order) for t in line[i : j + 1])
    ]
    reach = {name: max(map(place.get, before(name))) for name in place}
    dropped = False
    for a, b, hard in sorted(implied, key=lambda edge: place[edge[1]] <= reach[edge[0]]):
        if b in before(a):
            dropped = True
        else:
            edges[a, b] = edges.get((a, b), False) or hard
    return edges, dropped


def naive_state(tasks, edges, ended, active):
    """Which tasks may start, and how the stalled ones are stalled."""
    waiting = [task for task in tasks if task.id not in ended and task.id not in active]
    settled = dict(ended)

    def is_free(task):
        return all(
            settled.get(a) in (OK, MANUAL) if hard else a in settled
            for (a, b), hard in edges.items()
            if b == task.id
        )

    for task in waiting * len(tasks):
        above = {settled.get(a) for (a, b), hard in edges.items() if hard and b == task.id}
        if above & {FAILED, PARKED}:
            settled[task.id] = FAILED if FAILED in above else PARKED
        elif is_free(task) and MANUAL in map(settled.get, task.depends_on):
            settled[task.id] = MANUAL
    busy = [path for task in tasks if task.id in active for path in task.files]
    ready = {
        task.id
        for task in waiting
        if not overlap(task.files, busy) and is_free(task) and task.id not in settled
    }
    return ready, {name: outcome for name, outcome in settled.items() if name not in ended}


@quick
@given(plans(), st.randoms(use_true_random=True), st.booleans())
def test_the_scheduler_agrees_with_the_rules_from_any_stored_state(tasks, random, restored):
    edges, dropped = naive_edges(tasks)
    graph = Graph(tasks)
    assert bool(graph.warnings) == dropped
    known = [task.id for task in tasks if restored and random.random() < 0.4]
    active = {name for name in known if random.random() < 0.4}
    ended = {name: random.choice(list(Outcome)) for name in known if name not in active}
    scheduler = Scheduler(graph, ended=ended, active=active)
    told = {}

    while True:
        ready, stalled = naive_state(tasks, edges, ended, active)
        for news in scheduler.take_stalled():
            assert ended[news.because] is news.outcome
            assert news.because in graph.ancestors(news.task)
            told[news.task] = news.outcome
        assert told == stalled
        assert ready == offered(scheduler)
        if not ready and not active:
            break
        if active and random.random() < 0.4:
            name = random.choice(sorted(active))
            active.remove(name)
            if random.random() < 0.2:
                scheduler.requeue(name)
            else:
                ended[name] = random.choice([OK, OK, OK, FAILED, PARKED, MANUAL])
                scheduler.finish(name, ended[name])
            continue
        admitted = {task.id for task in tasks if random.random() < 0.8}
        task = scheduler.start(lambda task, admitted=admitted: task.id in admitted)
        nodes = sorted(graph.nodes[name] for name in ready & admitted)
        assert task is (tasks[max(nodes, key=graph.path_lengths.__getitem__)] if nodes else None)
        active |= {task.id} if task else set()

    assert len(ended) + len(stalled) == len(tasks)


@quick
@given(plans())
def test_the_order_the_waves_and_the_drawing_respect_every_edge(tasks):
    order = [task.id for task in Graph(tasks).order()]
    described = describe_plan(
        Plan(path="PLAN.md", slug="plan", format="native", tasks=tuple(tasks))
    )
    wave = {task["id"]: task["wave"] for task in described["tasks"]}

    for a, b in naive_edges(tasks)[0]:
        assert order.index(a) < order.index(b)
        assert wave[a] < wave[b]
        drawn = {a}
        for _ in range(2 * len(tasks)):
            drawn |= {edge["to"] for edge in described["edges"] if edge["from"] in drawn}
        assert b in drawn


def test_a_requeued_task_waits_for_a_manual_task_that_it_depends_on():
    graph = Graph([Task(id="T1", text=""), Task(id="T2", text="", depends_on=("T1",))])
    scheduler = Scheduler(graph, ended={"T1": MANUAL}, active=["T2"])

    scheduler.requeue("T2")

    assert scheduler.start() is None
    assert [stalled.task for stalled in scheduler.take_stalled()] == ["T2"]
