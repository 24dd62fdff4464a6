"""A state machine that uses agentkit at random and checks that the user's orders hold.

| file | job |
| --- | --- |
| `rules.py` | the Hypothesis state machine, which chooses the steps |
| `steps.py` | a step, and its one line of text |
| `session.py`, `closing.py` | take a step, wait for rest and check; end a sequence |
| `commands.py`, `orders.py` | what a command orders; what the user has ordered so far |
| `invariants.py` | the five invariants |
| `world.py` | one repository, and what agentkit reports about it |
| `checkout.py`, `history.py` | the user's edits, and reading the branches |
| `workers.py` | workers and checks, which wait at gates |
| `processes.py`, `warm.py` | running commands and supervisors in forks of one process |
| `rest.py` | knowing when all of those are asleep |
| `replay.py`, `__main__.py` | replaying and shrinking a sequence; the long run |

It needs Linux. `docs/model.md` says how to run it.
"""
