"""Run a short search with the state machine, and replay the sequences that it has found.

`tests/support/model/__init__.py` describes the state machine.
"""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.model.processes import Processes
from tests.support.model.replay import replay
from tests.support.model.steps import parse_steps
from tests.support.repo import PROJECT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the model reads /proc")

STEPS = 100
MOST_STEPS_IN_CI = 15
FOUND = sorted((PROJECT / "tests/support/model/found").glob("*.txt"))


@pytest.fixture(scope="module")
def processes():
    with closing(Processes()) as started:
        yield started


@pytest.mark.timeout(600)  # for a machine that is busy with other tests
def test_random_use_breaks_no_invariant(tmp_path):
    search = ["--seed", "1", "--steps", str(STEPS), "--no-overlaps", "--save", tmp_path]

    done = subprocess.run(
        [sys.executable, "-m", "tests.support.model", *search],
        cwd=PROJECT,
        capture_output=True,
        text=True,
    )

    sequences = "\n".join(file.read_text() for file in tmp_path.iterdir())
    assert done.returncode == 0, f"{done.stdout}{done.stderr}\n{sequences}"
    assert int(re.search(r"(\d+) steps in", done.stdout)[1]) >= STEPS
    assert int(re.search(r"(\d+) landings", done.stdout)[1]) > 0
    assert int(re.search(r"(\d+) turns of entrants", done.stdout)[1]) > 0


def case(file):
    is_long = len(file.read_text().splitlines()) > MOST_STEPS_IN_CI
    return pytest.param(file, id=file.stem, marks=[pytest.mark.exhaustive] if is_long else [])


@pytest.mark.sampled(2)
@pytest.mark.parametrize("file", [case(file) for file in FOUND])
def test_a_sequence_that_once_broke_an_invariant(processes, file):
    failure = replay(processes, parse_steps(file.read_text()))

    assert failure is None, str(failure)
