"""Run a git command with a checkout's index locked from start to end.

`git merge` reads the index before it locks it, so it would undo a `git add` made in between. Here
the lock is taken first, git works on a copy, and the copy replaces the index on success.
"""

import os
from contextlib import suppress
from pathlib import Path

from agentkit.git.command import Git, Reply
from agentkit.git.links import git_dir_of

_OWNER = "agentkit"
_COPY = "agentkit-index"
_ALIAS = "agentkit-with-index-locked"
_LOWEST_EXIT_BY_SIGNAL = 130
"""A shell reports signal N as 128 + N. Git itself exits with 128 and 129."""
_SCRIPT = f"""
index="$AGENTKIT_GIT_DIR/index"
copy="$AGENTKIT_GIT_DIR/{_COPY}"
set -C
command exec 9>"$index.lock" || {{ echo "Unable to create '$index.lock'" >&2; exit 128; }}
trap : PIPE HUP INT TERM
trap 'rm -f "$copy" "$copy.lock" "$index.lock"' EXIT
echo {_OWNER} $$ >&9
exec 9>&-
if [ -e "$copy" ] || [ -e "$copy.lock" ]; then rm -f "$copy" "$copy.lock"; fi
[ ! -e "$index" ] || ln "$index" "$copy" 2>/dev/null || cp -p "$index" "$copy" || exit
output=$(GIT_INDEX_FILE="$copy" git "$@" 2>&1) || {{
    code=$?; printf '%s\\n' "$output" >&2; exit $code
}}
[ "$copy" -ef "$index" ] || mv -f "$copy" "$index" || exit
printf '%s\\n' "$output"
"""
"""Lock the index, run git on a copy of it, and replace the index if git succeeds.

The script runs as a git alias, so it finishes and unlocks even if agentkit is killed meanwhile. It
survives the signals of a shutdown, because a shell that they kill runs no exit trap. Git's output
is printed last, because a write to a dead agentkit would end git early.
"""


def run_locked(git: Git, *args: str) -> Reply:
    """Run a git command with the index locked. If a signal ends it, the exit code is negative."""
    git = git.configured(f'alias.{_ALIAS}=!exec sh -c "$AGENTKIT_SCRIPT" sh')
    git = git.with_env(AGENTKIT_SCRIPT=_SCRIPT, AGENTKIT_GIT_DIR=str(git_dir_of(git.cwd)))
    reply = git(_ALIAS, *args, ok=None)
    if reply.code >= _LOWEST_EXIT_BY_SIGNAL:
        return reply._replace(code=128 - reply.code)
    return reply


def lock_file(checkout: Path) -> Path:
    return git_dir_of(checkout) / "index.lock"


def remove_if_abandoned(checkout: Path) -> None:
    """Remove the lock if `run_locked` took it, and its process no longer exists."""
    lock = lock_file(checkout)
    with suppress(FileNotFoundError, PermissionError):
        with lock.open("rb") as file:
            owner, _, pid = file.read(32).strip().partition(b" ")
        if owner != _OWNER.encode() or not pid.isdigit():
            return
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            for name in (_COPY, f"{_COPY}.lock", lock.name):
                lock.with_name(name).unlink(missing_ok=True)
