"""Shell scripts that several test files use as a worker or as a check."""

WRITE = 'echo "$T" > "$T.txt"'
"""A worker that writes one file, named after its task."""

WAITS = f"echo $$ > $NOTES/pid; {WRITE}; note working; await go"
"""A worker that writes its file, notes `working`, and waits for the note `go`."""

LIMITED = 'echo "Claude AI usage limit reached|$(($(date +%s) + 600))"; exit 1'
"""A worker whose usage limit lasts ten more minutes."""

UNCHANGED = """report '{"decision": "unchanged", "summary": "All tests pass."}'"""
"""A worker that reports that nothing needs to change."""

RUN_TESTS = 'for test in tests/*.sh; do [ ! -e "$test" ] || sh -e "$test" || exit 1; done'
"""A check that runs every shell script in tests/."""


def for_tasks(script):
    """Return a check or a setup that runs `script` for tasks, and just passes on the bare tip."""
    return f'[ "$AGENTKIT_TASK" != tip ] || exit 0; {script}'


def await_note(name):
    """Return a script that waits for a note. Checks and hooks lack the worker's `await`."""
    return f'until [ -e "$NOTES/{name}" ]; do sleep 0.02; done'


def assert_no_commit_is_red(repo):
    """Assert that `RUN_TESTS` passes on every commit of main."""
    repo.sh(
        "for commit in $(git rev-list main); do folder=$(mktemp -d); "
        f'git archive $commit | tar -xC "$folder"; (cd "$folder"; {RUN_TESTS}); done'
    )
