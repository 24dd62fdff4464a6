"""A Hypothesis state machine that uses agentkit at random, and checks that the user's orders hold.

It starts several runs at once, on three branches that each have their own T1. It drives real
repositories, commands and supervisors, and reads only git and what the public interface reports.
It needs Linux. `invariants.py` lists what must be true after every step.

## Steps

| who | steps |
| --- | --- |
| the user, with agentkit | `run` (all tasks, some, `--no-land`, `--again`, `--onto`) and Ctrl-C |
| | `run --race` with 2 or 3 entrants, `land --entrant`, and `cancel` of one entrant |
| | `pause`, `resume` and `cancel`, of a run or of a task |
| | `send`, `answer`, `land`, `discard`, `revert`, `review --redo`, `wait` and `diff` |
| | the command on a `next:` line |
| the user, with git | add, remove, reword, tick or untick a task; reverse a dependency |
| | commit; switch branches; drop a landing with `reset --hard` |
| a worker | pass, break the check, ask, be blocked, or write tests that need later work |
| a check | test its tree, or fail; a race also checks each entrant with its rivals' tests |
| the machine | kill a supervisor |

Workers and checks wait until a step lets them end. After each step, the model waits until every
process is asleep, so a sequence plays the same way each time. An *overlap* is the exception: a
second command follows within 45 ms, and a replay may go differently. A sequence ends by letting all
work pass, and following the hints until there are none.

## Running it

    tests/isolate python -m tests.support.model --seed 12 --steps 100000 --processes 3
    tests/isolate python -m tests.support.model --replay FILE
    tests/isolate python -m tests.support.model --shrink FILE

A search continues after a failure, and saves the sequence in `.hypothesis/model/`, one step a line.
It prints its totals at the end, or at Ctrl-C. `--replay` shows the state of every run after each
step, and `--shrink` shortens the file in place. With `--only PATTERN`, a sequence continues past
every kind of failure that does not match. `--no-overlaps` and `--no-races` leave those out.

`tests/test_model.py` runs a short search without overlaps, and replays the sequences in `found/`.

## Testing the model itself

The model of commit 7d1ecf2 finds the known faults of release e058931. The present model does not
run on that release. In the older one, `--no-races` is what `--no-overlaps` is here.

    git worktree add --detach ../old e058931
    git archive 7d1ecf2 tests/support/model | tar -xC ../old
    isolate=$PWD/tests/isolate; cd ../old
    "$isolate" python -m tests.support.model --seed 1 --steps 7000 --processes 2 --no-races \\
        --only 'another target|older run|left a task|cancelled, after resume'

| failure | first at step | short sequence in `found/` |
| --- | --- | --- |
| a task started though cancelled, after resume | 42 | `resume-after-cancel-by-name.txt` |
| work landed on another target | 194 | `work-of-another-branch.txt` |
| a task landed though --no-land, by an older run | 2,183 | `redo-wakes-an-older-run.txt` |
| `run` left a task stopped | 2,874 | `same-run-after-discard.txt` |

The steps are those of the first process. Any change to the version of Hypothesis changes them. Each
file was shrunk from a failure of its kind. Replay the files with the same `--only`, because two of
them meet another fault on the way.

## Limits

- A step takes up to a tenth of a second on one core, most of it in agentkit and git.
- For speed, commands run in processes that are already loaded, supervisors are forks of one such
  process, and the settings are read once. Ctrl-C is `api.interrupt`.
- Timers of up to 2 seconds fire when the model says so, and there is no heartbeat. So the model
  does not notice a missed wake-up that such a timer makes up for.
- A supervisor is killed only between steps. `tests/support/chaos.py` kills it in mid-step.
- Every turn writes its own file, so there are no merge conflicts.
- Children, reviewers, other modes and clusters are not used. Races have no judge, and are asked
  for only by `--race`.
- Where the manual leaves a case open, the model allows either result.

## Files

| file | job |
| --- | --- |
| `rules.py` | the Hypothesis state machine, which chooses the steps |
| `steps.py` | a step, and its one line of text |
| `session.py`, `closing.py` | take a step, wait and check; end a sequence |
| `commands.py`, `orders.py` | what a command orders; what the user has ordered so far |
| `invariants.py`, `entrants.py` | the invariants; those about a race's entrants |
| `world.py` | one repository, and what agentkit reports about it |
| `checkout.py`, `history.py` | the user's edits, and reading the branches |
| `workers.py` | workers and checks, which wait until a step lets them end |
| `processes.py`, `warm.py` | running commands and supervisors in forks of one process |
| `rest.py` | knowing when all of those are asleep |
| `replay.py`, `__main__.py` | replaying and shrinking a sequence; the long search |
"""
