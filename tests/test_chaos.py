"""A sample of each kind of abuse. `./dev bench chaos` is the long form."""

import pytest

from tests.support import chaos
from tests.support.race_scene import JudgedRaceScene, RaceScene


def assert_survived(played):
    assert played.violations == [], "\n".join(played.story)


def test_kills_before_and_after_git_calls(tmp_path):
    assert_survived(chaos.at_git_calls(tmp_path, 1, share=(0, 60)))


def test_git_calls_that_fail(tmp_path):
    assert_survived(chaos.at_git_calls(tmp_path, 2, share=(1, 50), faults=["failure"]))


def test_kills_at_random_moments_beside_a_busy_user(tmp_path):
    assert_survived(chaos.at_random(tmp_path, 3, kills=8, tasks=4))


def test_kills_at_random_moments_of_races_with_a_judge(tmp_path):
    assert_survived(chaos.at_random(tmp_path, 6, kills=6, tasks=3, scene=JudgedRaceScene))


@pytest.mark.exhaustive
@pytest.mark.parametrize("scene", [RaceScene, JudgedRaceScene])
def test_kills_and_failures_at_the_git_calls_of_races(tmp_path, scene):
    faults = (*chaos.KILLS_AT_GIT_CALLS, "failure")
    assert_survived(chaos.at_git_calls(tmp_path, 7, share=(2, 120), faults=faults, scene=scene))


@pytest.mark.exhaustive
def test_a_disk_that_fills_up_now_and_then(tmp_path):
    assert_survived(chaos.with_a_full_disk(tmp_path, 4, every=150) or pytest.skip("cannot mount"))


@pytest.mark.exhaustive
def test_callers_with_one_key_of_which_some_are_killed(tmp_path):
    assert_survived(chaos.with_one_key(tmp_path, 5))
