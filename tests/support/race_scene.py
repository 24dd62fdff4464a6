"""The setting of a chaos round in which every task is a race.

Each entrant is a provider of its own, so its name also marks its retries and its conflict turn.

| entrant | its work |
| --- | --- |
| `plain` | passes, but fails the new test of `thorough` |
| `thorough` | passes both entrants' new tests, so it wins if there is no judge |
| `careless` | fails its own new test; it enters only from the third task on |

The judge chooses `plain`. It also reviews each winner, and objects to that of the third task, so
the next best takes its place. As in `scene.py`, the whole first race of T1 fails, and the winner of
T2 has a conflict. After a fault, the user sometimes starts a new run, which takes the races over.

Besides what `chaos.py` lists, all of this must be true after a round.

- No fault has changed a race's winner, or how the winner was chosen.
- A task's commit has every line that the winner's workers wrote, and nothing of a loser's.
- Every line that a loser's workers wrote is on the ref of its last dispatch.
- No frozen copy of the repository is left.
"""

import json

from tests.support.scene import BEGIN_TURN, END_TURN, Scene

PLAIN, THOROUGH, CARELESS = "plain", "thorough", "careless"
OBJECTED_TO = "T3"

_ENTRANT = f"""WHO=$T-$1
{BEGIN_TURN}
mkdir -p tests
echo "by $1" >> $T.txt
case $1 in
  {PLAIN}) echo "grep -q line- $T.txt";;
  {THOROUGH}) echo "grep -q 'by {THOROUGH}' $T.txt";;
  {CARELESS}) echo "exit 1";;
esac > tests/test_$WHO.sh
{END_TURN}"""
_JUDGE = f"""brief=$(cat)
echo $AGENTKIT_DISPATCH >> $NOTES/turns
sleep $(cat $NOTES/pace)
case $brief in
  *"Choose the best change"*)
    key=winner
    value=$(printf '%s' "$brief" | awk '
      /^Change [A-E]/ {{ letter = substr($2, 1, 1) }}
      /^\\+by {PLAIN}/ {{ print letter; exit }}');;
  *tests/test_{OBJECTED_TO}-{PLAIN}.sh*) key=verdict value=object;;
  *) key=verdict value=approve;;
esac
printf '{{"decision": "done", "summary": "Read it.", "%s": "%s"}}\\n' $key $value"""


class RaceScene(Scene):
    """A scene whose races are decided by the entrants' tests."""

    def _entrants(self, task):
        return (PLAIN, THOROUGH) if task in self.tasks[:2] else (PLAIN, THOROUGH, CARELESS)

    def _expected_choice(self, task):
        """Return the entrant that must win, and the envelope's `chosenBy`."""
        return THOROUGH, "tests"

    def _task_text(self, task):
        return f"Write — race: {', '.join(self._entrants(task))}"

    def _add_workers(self):
        script = str(self.repo.worker(_ENTRANT).base / "worker.sh")
        names = (PLAIN, THOROUGH, CARELESS)
        self.repo.settings(providers={name: {"command": ["sh", script, name]} for name in names})

    def run_command(self, chance):
        """With another option than last time, a new run takes the races over."""
        return ("run", "--all", "--attempts", chance.choice(("8", "9")))

    def counts(self):
        counts = super().counts()
        lineups = [dispatch["lineup"] for dispatch in self.dispatches() if "lineup" in dispatch]
        counts.update(races=len(lineups), entrants=sum(map(len, lineups)))
        counts["takeovers"] = len(self._records("run_records")) - 1
        return counts

    def violations(self):
        yield from super().violations()
        for copy in self.repo.path.glob(".git/agentkit/dispatches/*/repository"):
            yield f"the frozen repository of {copy.parent.name} is left"

    def _is_scripted(self, name, dispatch, failure):
        if (dispatch["provider"], failure["kind"]) == (CARELESS, "check"):
            return failure["message"].endswith("failed with exit code 1")
        return super()._is_scripted(name, dispatch, failure)

    def _work_violations(self, task, commit, text):
        repo = self.user.repo
        paths = repo.git("diff-tree", "-r", "--name-only", "--no-commit-id", commit).splitlines()
        (envelope,) = (path for path in paths if path.endswith(".result.json"))
        race = json.loads(repo.file_at(commit, envelope))["agentkit"].get("race")
        if race is None:
            yield f"the envelope of {task} names no race"
            return
        entrants = self._entrants(task)
        winner = entrants[race["winner"] - 1]
        if (winner, race["chosenBy"]) != self._expected_choice(task):
            yield f"a fault changed the choice for {task}: {race}"
        yield from super()._work_violations(f"{task}-{winner}", commit, text)
        tests = [path for path in paths if path.startswith("tests/")]
        if tests != [f"tests/test_{task}-{winner}.sh"]:
            yield f"{task} was won by {winner}, but landed with the tests {tests}"
        for number, entrant in enumerate(entrants, 1):
            if entrant != winner:
                yield from self._loser_violations(task, number, entrant, text)

    def _loser_violations(self, task, number, loser, landed):
        repo, written = self.user.repo, self._written_by(f"{task}-{loser}")
        if leaked := [line for line in written if line in landed]:
            yield f"{task} landed with lines of {loser}, which lost: {leaked}"
        dispatch = repo.agentkit("show", task).json["entrants"][number - 1]["dispatch"]
        kept = repo.run("git", "show", f"refs/agentkit/{dispatch}:{task}.txt").out
        if lost := [line for line in (*written, " end") if line not in kept]:
            yield f"the ref of {loser}, which lost {task}, lacks {lost}"


class JudgedRaceScene(RaceScene):
    """A scene whose races are decided by a judge, against the result of the entrants' tests."""

    def _expected_choice(self, task):
        return (THOROUGH, "checks") if task == OBJECTED_TO else (PLAIN, "judge")

    def _add_workers(self):
        super()._add_workers()
        script = self.repo.base / "judge.sh"
        script.write_text(_JUDGE)
        self.repo.settings(
            providers={"judge": {"command": ["sh", str(script)]}}, review={"provider": "judge"}
        )

    def _is_scripted(self, name, dispatch, failure):
        if failure["kind"] == "review":
            return name.startswith(f"{OBJECTED_TO}.") and dispatch["provider"] == PLAIN
        return super()._is_scripted(name, dispatch, failure)
