"""A failure of the old judge is excused only if no test failed."""

import pytest

from agentkit.core.judge.output import found_no_tests, missed_only_coverage

PYTEST_COV = "FAIL Required test coverage of 90% not reached. Total coverage: 80.00%\n"
JEST = 'Jest: "global" coverage threshold for lines (90%) not met: 80%\n'
C8 = "ERROR: Coverage for lines (80%) does not meet global threshold (90%)\n"
TABLE = "src/file.js | 100 | 100\n" * 400


@pytest.mark.parametrize(
    ("output", "is_excused"),
    [
        (PYTEST_COV + "3 passed, 1 xfailed in 0.1s", True),
        (PYTEST_COV + "FAILED tests/test_a.py::test_a\n1 failed, 2 passed in 0.1s", False),
        (PYTEST_COV + "2 passed, 1 error in 0.1s", False),
        ("Coverage failure: total of 80 is less than fail-under=90\nmake: *** Error 2", True),
        (JEST + "Tests:       4 passed, 4 total", True),
        (JEST + "Tests:       1 failed, 3 passed, 4 total", False),
        ("# pass 3\n# fail 0\n" + C8, True),
        ("ℹ pass 2\nℹ fail 1\n" + C8, False),
        ("  2 passing\n  1 failing\n" + C8, False),
        ("--- FAIL: TestAdd (0.00s)\ncoverage 50% is below 80%", False),
        (TABLE + C8, False),
        (TABLE + PYTEST_COV + "3 passed in 0.1s", True),
        ("coverage report --fail-under=90\nmake: *** Error 1", False),
    ],
)
def test_missed_coverage(output, is_excused):
    assert missed_only_coverage(output) == is_excused


@pytest.mark.parametrize(
    ("output", "is_excused"),
    [
        ("===== no tests ran in 0.01s =====", True),
        ("3 deselected, 1 warning in 0.01s", True),
        ("No test files found, exiting with code 1", True),
        ("1 failed, 3 deselected in 0.01s", False),
        ("?   \tapp\t[no test files]\nFAIL\tapp/calc [build failed]", False),
        ("No tests found, exiting with code 1\nFAIL web/a.test.js", False),
    ],
)
def test_no_tests(output, is_excused):
    assert found_no_tests(output) == is_excused
