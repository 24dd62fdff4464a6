"""A state machine that uses agentkit at random and checks that the user's orders hold.

| file | job |
| --- | --- |
| `rules.py` | the Hypothesis state machine, which chooses the steps |
| `steps.py` | a step, and its one line of text |
| `session.py` | takes a step, waits for rest, and has the invariants checked |
| `orders.py` | what the user has ordered so far |
| `invariants.py` | the five invariants |
| `world.py` | one repository, and what agentkit reports about it |
| `checkout.py`, `history.py` | the user's edits, and reading the branches |
| `workers.py` | workers and checks, which wait at gates |
| `processes.py`, `warm.py` | running commands and supervisors quickly, and knowing when they rest |
| `replay.py`, `__main__.py` | replaying and shrinking a sequence; the long run |

It needs Linux. `docs/model.md` says how to run it.
"""
