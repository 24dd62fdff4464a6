import random

from agentkit.core.changes import Diffstat
from agentkit.core.race.ranking import Result, Standing, choose, overrule


def random_results(chance):
    return [
        Result(
            number,
            chance.choice([Standing.PASSED, *Standing]),
            Diffstat(files=1, added=chance.randrange(4), removed=chance.randrange(4)),
            failed_tests=chance.randrange(3),
        )
        for number in range(1, chance.randint(2, 5) + 1)
    ]


def test_no_entrant_has_a_better_standing_more_tests_passed_or_a_smaller_change_than_the_chosen():
    chance = random.Random(1)
    for results in (random_results(chance) for _ in range(500)):
        choice = choose(results)

        merits = [(r.standing, r.failed_tests, r.diffstat.lines) for r in results]
        chosen = results[choice.number - 1]
        assert merits[choice.number - 1] == min(merits)
        assert (choice.by is not None) == chosen.standing.may_land
        assert all(results[other - 1].standing is chosen.standing for other in choice.runners_up)
        assert choose(chance.sample(results, len(results))) == choice


def test_the_entrant_that_a_judge_passes_over_is_next_in_line():
    results = [Result(n, Standing.PASSED, Diffstat(files=1, added=n)) for n in (1, 2, 3)]

    choice = overrule(choose(results), 3, "judge", "It is complete.")

    assert (choice.number, choice.runners_up) == (3, (1, 2))
