"""The rules by which reruns decide a check."""

from itertools import product

import pytest

from agentkit.core.flakes import Tally, first_failing


def decide(results, *, suspects=(), may_rerun=True):
    """Return the failed check and the log, for checks that pass (+) and fail (-) as scripted."""
    scripts = {command: iter(script) for command, script in results.items()}
    log = []

    def passes(command):
        result = next(scripts[command])
        log.append(command + result)
        return result == "+"

    failed = first_failing(
        list(results),
        Tally(suspects),
        passes=passes,
        reset=lambda: log.append("|"),
        may_rerun=lambda: may_rerun,
    )
    return failed, " ".join(log)


@pytest.mark.parametrize(
    ("results", "failed", "log"),
    [
        ({"a": "+", "b": "+"}, None, "a+ b+"),
        ({"a": "--", "b": ""}, "a", "a- | a-"),
        ({"a": "-++", "b": "+"}, None, "a- | a+ | a+ b+"),
        ({"a": "-+-"}, "a", "a- | a+ | a-"),
        ({"a": "+++", "b": "-++"}, None, "a+ b- | a+ b+ | a+ b+"),
        ({"a": "+-+", "b": "--"}, "b", "a+ b- | a- | a+ b-"),
        ({"a": "+--", "b": "-"}, "a", "a+ b- | a- | a-"),
    ],
)
def test_the_best_of_three_decides_and_each_rerun_starts_from_a_reset(results, failed, log):
    assert decide(results) == (failed, log)


@pytest.mark.parametrize(
    ("script", "failed"), [("+++", None), ("+-+++", None), ("+-+-", "a"), ("++-++-", "a")]
)
def test_a_suspect_must_pass_three_times_in_a_row(script, failed):
    log = " | ".join(f"a{result}" for result in script)

    assert decide({"a": script}, suspects={"a"}) == (failed, log)


def test_a_failure_that_may_not_be_rerun_is_returned_at_once():
    assert decide({"a": "+", "b": "-"}, may_rerun=False) == ("b", "a+ b-")


def test_checks_pass_only_if_their_whole_last_round_passed():
    for first, second in product(product("+-", repeat=4), repeat=2):
        scripts = {"a": "".join(first) + "+" * 9, "b": "".join(second) + "+" * 9}

        failed, log = decide(scripts, suspects={"b"})

        assert (failed is None) == (log.rpartition("| ")[2] == "a+ b+")
