"""How the time to read and schedule a plan grows from 1,000 tasks to 10,000."""

import time
from collections.abc import Callable

from agentkit.core.errors import UsageError
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Outcome, Scheduler
from agentkit.core.plan.subtasks import select_runnable
from agentkit.plans import parse_plan

_ROUNDS = 5


def native(n: int) -> str:
    heading = "" if n % 50 else f"## Phase {n // 50}\n"
    waits = f"; depends-on: T{n - 3}" if n % 5 == 4 else ""
    return f"{heading}- [ ] T{n} Write part {n} — files: src/{n % 200}/part.py{waits}\n"


def speckit(n: int) -> str:
    heading = "" if n % 50 else f"## Phase {n // 50}: Story\n"
    waits = f" (depends on T{n - 4:03}-T{n - 1:03})" if n % 5 == 4 else ""
    return f"{heading}- [ ] T{n:03} [P] [US1] Write `src/{n % 200}/part.py`{waits}\n"


def kiro(n: int) -> str:
    parent, child = divmod(n, 5)
    if not child:
        return f"- [ ] {parent}. Build part {parent}\n"
    return f"  - [ ] {parent}.{child} Write src/{n}.ts\n    - _Requirements: 1.{child}_\n"


def headings(n: int) -> str:
    return f"### T{n:03} - Write part {n}\n**Dependencies**: T{n // 2:03}\n- [ ] Test it\n\n"


def checklist(n: int) -> str:
    return f"- [ ] Write part {n} in src/{n % 200}/part.py\n"


def seconds(line: Callable[[int], str], count: int, salt: str) -> float:
    """Time one plan. The salt makes each text new, so that no cached parse is measured."""
    data = ("".join(map(line, range(count))) + f"\n<!-- {salt} -->\n").encode()
    started = time.process_time()
    plan = parse_plan("PLAN.md", data)
    tasks = select_runnable(plan, None, again=False, parallel=False).tasks
    scheduler, ran = Scheduler(Graph(tasks)), 0
    while wave := list(iter(scheduler.start, None)):
        ran += len(wave)
        for task in wave:
            scheduler.finish(task.id, Outcome.OK)
    spent = time.process_time() - started
    if len(plan.tasks) != count or ran != len(tasks):
        raise SystemExit(f"read {len(plan.tasks)} of {count} tasks, and scheduled {ran}")
    return spent


def main() -> None:
    for line in (native, speckit, kiro, headings, checklist):
        # Ten small plans take as long as a large one, so a busy machine slows both alike.
        rounds = [
            (
                sum(seconds(line, 1000, f"{turn}.{n}") for n in range(10)) / 10,
                seconds(line, 10_000, str(turn)),
            )
            for turn in range(_ROUNDS)
        ]
        small, large = map(min, zip(*rounds, strict=True))
        print(f"  {line.__name__:9}  {small:.3f} s  {large:.2f} s  {large / small:.1f}x")

    data = "".join(map(native, range(50_001))).encode()
    started = time.process_time()
    try:
        parse_plan("PLAN.md", data)
    except UsageError:
        print(f"  50,001 tasks are refused in {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    main()
