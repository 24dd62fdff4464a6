"""Shell completion, through the script that bash would load."""

import shlex

import pytest

_TAB = """\
eval "$(_AGENTKIT_COMPLETE=source_bash agentkit)"
COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
_agentkit_completion agentkit
echo "${{COMPREPLY[*]}}"
"""


def completed(repo, line):
    result = repo.run("bash", "-c", _TAB.format(words=shlex.join(["agentkit", *line.split(" ")])))
    assert (result.code, result.err) == (0, "")
    return result.out.split()


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("run A", ["A.1", "A.2"]),
        ("show B", ["B.1"]),
        ("run --kind b", ["bugfix"]),
        ("lo", ["logs"]),
    ],
)
def test_completion_knows_the_plan(repo, line, offered):
    repo.plan("- [ ] A.1 One", "- [ ] A.2 Two", "- [ ] B.1 Three")

    assert completed(repo, line) == offered


@pytest.mark.exhaustive
def test_completion_knows_a_prompts_id_and_is_silent_without_a_plan(repo):
    assert completed(repo, "run T") == []

    (task,) = repo.worker(": >x").agentkit("run", "--prompt", "One").json["tasks"]

    assert completed(repo, "diff p") == [task["id"]]
