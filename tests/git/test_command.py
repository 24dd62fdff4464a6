"""Git gets any amount of input, and never more than its time limit."""

import pytest

from agentkit.git import command
from agentkit.git.command import Git, GitError
from tests.support.repo import is_running, until


def shell(repo, script, stdin=b""):
    git = Git.at(repo.path, repo.env).configured(f"alias.script=!{script}")
    return git("script", stdin=stdin, ok=None)


def test_input_and_both_outputs_may_exceed_a_pipe(repo):
    reply = shell(repo, "head -c 200000 /dev/zero >&2; cat", b"x" * 2_000_000)

    assert (reply.code, len(reply.out), len(reply.error)) == (0, 2_000_000, 200_000)


def test_unread_input_does_not_hide_the_exit_code(repo):
    assert shell(repo, "exit 3", b"x" * 2_000_000).code == 3


@pytest.mark.parametrize("ending", ["wait", "exit"])
def test_the_time_limit_ends_a_child_that_holds_the_pipes(repo, monkeypatch, ending):
    monkeypatch.setattr(command, "TIME_LIMIT", 2.0)

    with pytest.raises(GitError) as raised:
        shell(repo, f"sleep 600 & echo $! >pid; {ending}")

    assert raised.value.code == "git-timeout"
    until(lambda: not is_running(int(repo.read("pid"))))
