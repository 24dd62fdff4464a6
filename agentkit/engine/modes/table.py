"""The handler of each mode."""

from agentkit.core.kinds import Mode
from agentkit.engine.job import Job
from agentkit.engine.modes.direct import DirectMode
from agentkit.engine.modes.handler import ModeHandler
from agentkit.engine.modes.patch import PatchMode
from agentkit.engine.modes.planner import PlannerMode
from agentkit.engine.modes.review import ReviewMode
from agentkit.engine.modes.worktree import WorktreeMode

_HANDLERS: dict[Mode, ModeHandler] = {
    Mode.WORKTREE: WorktreeMode(),
    Mode.REVIEW: ReviewMode(),
    Mode.PATCH: PatchMode(),
    Mode.DIRECT: DirectMode(),
}


def mode_of(job: Job) -> ModeHandler:
    if job.run.request.planning:
        return PlannerMode()
    return _HANDLERS[job.run.mode]
