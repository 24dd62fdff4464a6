"""Scripted entrants and judges, for the tests of races."""

import json

_PRELUDE = """\
BRIEF=$(cat)
T=$AGENTKIT_TASK
note() {{ : >>"$NOTES/$1"; }}
await() {{ until [ -e "$NOTES/$1" ]; do sleep 0.02; done; }}
report() {{ printf '%s' "$1" >"$AGENTKIT_REPORT"; }}
printf '%s' "$BRIEF" >"$NOTES/brief-{name}-$AGENTKIT_ATTEMPT"
echo {name} >>"$NOTES/started"
"""

RIGHT = "echo right >answer.txt"
WRONG = "echo wrong >answer.txt"
LONGER = "printf 'right\\nand more\\n' >answer.txt"
IS_RIGHT = "[ ! -e answer.txt ] || grep -q right answer.txt"
"""A check that `RIGHT` and `LONGER` pass, and so does the untouched tip."""


def providers(repo, **scripts):
    """Make each script a provider. They have the helpers of `Repo.worker`."""
    for name, script in scripts.items():
        file = repo.base / f"{name}.sh"
        file.write_text(_PRELUDE.format(name=name) + script + "\n")
        repo.settings(providers={name: {"command": ["sh", str(file)]}})
    return repo


def racing(repo, check=IS_RIGHT, **scripts):
    """Plan one task, T1, that these scripts race for."""
    repo.plan(f"- [ ] T1 Answer — race: {', '.join(scripts)}").settings(run={"checks": [check]})
    return providers(repo, **scripts)


def with_judge(
    repo, script, reviews='echo \'{"decision":"done","summary":"Ok.","verdict":"approve"}\''
):
    """Make a script the judge. `[review]` names it, so it also `reviews` the winner."""
    judge = f"""case $BRIEF in
*"Choose the best change"*) printf '%s' "$BRIEF" >"$NOTES/judged"; {script} ;;
*) {reviews} ;;
esac"""
    return providers(repo, umpire=judge).settings(review={"provider": "umpire"})


def picks(text):
    """Return a judge that picks the change whose diff adds a line with this text."""
    find = (
        f"/^Change [A-E]/ {{ letter = substr($2, 1, 1) }} /^\\+.*{text}/ {{ print letter; exit }}"
    )
    report = {"decision": "done", "summary": "Change $PICK is the best.", "winner": "$PICK"}
    return f"""PICK=$(awk '{find}' "$NOTES/judged"); echo {json.dumps(json.dumps(report))}"""


def asks(question, **more):
    questions = [{"question": question, **more}]
    return (
        f"report '{json.dumps({'decision': 'ask', 'summary': 'Unsure.', 'questions': questions})}'"
    )


def started(repo):
    """Return the name of each worker that has started, sorted. A judge is not one."""
    return sorted(name for name in (repo.noted("started") or "").split() if name != "umpire")


def states(task):
    return [entrant["state"] for entrant in task.entrants]


def claimed_slots(repo):
    records = repo.path.glob(".git/agentkit/slots/*.json")
    return [file.stem for file in records if json.loads(file.read_text())["holder"]]
