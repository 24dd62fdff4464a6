"""A small sample of `./dev bench race`."""

from benchmarks import race


def test_right_work_lands_whenever_any_entrant_has_written_it(repo):
    draws = race.draw(tasks=8, odds_of_a_test=1, seed=3)

    repo.commit(race.project(draws)).agentkit("run", "--all")

    counts = race.count(repo.path, draws)
    assert counts.right == counts.best_possible > counts.first_green
    assert repo.sh("cat code/* | sort -u") == "rare\nusual"
