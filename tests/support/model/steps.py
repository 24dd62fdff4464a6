"""A step, and its one line of text.

run --all --no-land as @1       a command of agentkit's; @1 stands for the run's id
cancel @1:T2
cancel @1:T2.e1                 entrant 1 of the task's latest race
ctrl-c @1, kill @1              Ctrl-C in `run`; SIGKILL for the supervisor
hint @1 0                       the first command on the `next:` lines of `status @1`
turn main/T1 ask                end a turn with pass, break, ask, block or red
check main/T1 judge             end a check with judge or fail
turn main/T1.e2 pass            the turn of entrant 2; its checks have the same name
edit add T3 T1, edit tick T1    also remove, reword, untick and reverse; committed unless
                                it ends in `uncommitted`
switch b, commit, reset         `reset` drops the newest landing
diff main/T1                    look for a task's kept work
close, close all                see `closing.py`
send T1 more | 12 | cancel T1   an overlap: the second step follows after 12 ms, without waiting
"""

from typing import NamedTuple


class Step(NamedTuple):
    words: tuple
    delay_ms: int = 0
    overlapping: tuple = ()

    @classmethod
    def parse(cls, line):
        first, *overlap = line.split("|")
        if not overlap:
            return cls(tuple(first.split()))
        return cls(tuple(first.split()), int(overlap[0]), tuple(overlap[1].split()))

    def __str__(self):
        first = " ".join(self.words)
        if not self.overlapping:
            return first
        return f"{first} | {self.delay_ms} | {' '.join(self.overlapping)}"


def parse_steps(text):
    lines = (line.partition("#")[0] for line in text.splitlines())
    return [Step.parse(line) for line in lines if line.strip()]
