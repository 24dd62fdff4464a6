"""`agentkit-hook`, the entry point of the git hooks. Our shim or a hook manager runs it."""

import gc
import os
import sys

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.hookrun.output import say

_USAGE = "agentkit-hook pre-commit | commit-msg FILE | pre-push [REMOTE [URL]]"
_HELP = f"""usage: {_USAGE}

Run one of agentkit's git hooks, from a hook manager or from your own script.
Example, in a pre-commit script:  agentkit-hook pre-commit"""


def main() -> None:
    """Run the hook that the command line names, and exit.

    Every commit waits for this, so it skips garbage collection and Python's shutdown.
    """
    gc.disable()
    try:
        code = _run(sys.argv[1:])
    except AgentkitError as error:
        code = _print_error(error)
    except OSError as error:
        code = _print_error(AgentkitError.of(error))
    except KeyboardInterrupt:
        code = 130
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _run(arguments: list[str]) -> int:
    """Run one hook and return its exit status. Each hook is imported only when it runs."""
    if os.environ.get("AGENTKIT_LANDING") == "1":  # the gates make the same checks
        return 0
    match arguments:
        case ["-h" | "--help"]:
            print(_HELP)
        case ["pre-commit", *_]:
            _import_msgspec_without_typing_extensions()
            from agentkit.hookrun.git_commit import pre_commit

            pre_commit(os.environ)
        case ["commit-msg", file]:
            from agentkit.hookrun.git_commit import commit_msg

            commit_msg(file, os.environ)
        case ["pre-push", *remote]:
            from agentkit.hookrun.git_push import pre_push

            pre_push(remote[0] if remote else None, os.environ)
        case _:
            raise UsageError("usage", "unknown git hook, or wrong arguments", _USAGE)
    return 0


def _import_msgspec_without_typing_extensions() -> None:
    """Hide typing_extensions, which msgspec does not need: it takes a tenth of the hook's time."""
    modules: dict[str, object] = sys.modules  # type: ignore[assignment]
    modules.setdefault("typing_extensions", None)
    import msgspec  # noqa: F401

    del modules["typing_extensions"]


def _print_error(error: AgentkitError) -> int:
    """Print the error and its hint, and return the exit status."""
    say("error", error.message)
    if error.hint:
        say("hint", error.hint)
    return error.exit_code
