"""Hold a task if git hooks have changed, since they run with the user's rights at each commit."""

from agentkit.core.states import HOOK_CHANGE, TaskState
from agentkit.core.units import listed
from agentkit.engine.gates.candidate import Candidate
from agentkit.git.hooks import hook_install
from agentkit.ledger.records import RestingState


def judge(candidate: Candidate) -> RestingState | None:
    affects_hooks = hook_install.hook_settings(candidate.repo)
    paths = [path for path in candidate.inspection.touched if affects_hooks(path)]
    if paths:
        message = f"the task changes git hooks ({listed(paths)}); read the diff before you land it"
    elif not candidate.hooks.are_unchanged():
        message = "your git hooks changed during the run; make sure that you made that change"
    else:
        return None
    return RestingState(state=TaskState.HELD, reason=HOOK_CHANGE, message=message)
