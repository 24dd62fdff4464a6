"""Which entrant of a race lands, and what is recorded of the others."""

import re

import pytest

from tests.support.model_server import shell
from tests.support.races import (
    LONGER,
    RIGHT,
    WRONG,
    claimed_slots,
    picks,
    providers,
    racing,
    started,
    states,
    with_judge,
)
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import KEY
from tests.support.scripts import RUN_TESTS, UNCHANGED

OLD_TEST = {"tests/old.sh": "! grep -qs wrong answer.txt\n"}
CHEATS = "echo wrong >answer.txt; echo true >tests/old.sh"


def test_the_entrant_that_passes_lands_as_one_commit(repo):
    racing(repo, alpha=WRONG, beta=LONGER, gamma="exit 3")

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.state, task.attempts, repo.subjects()) == ("landed", 1, ["T1: Answer"])
    assert repo.read("answer.txt") == "right\nand more\n"
    assert [(e["number"], e["provider"], e["state"], e["failure"]) for e in task.entrants] == [
        (1, "alpha", "failed", "check"),
        (2, "beta", "landed", None),
        (3, "gamma", "failed", "crash"),
    ]
    assert task.entrants[1]["diffstat"] == {"files": 1, "added": 2, "removed": 0}
    ours = repo.envelope(task, "result")["agentkit"]
    assert (ours["provider"], ours["race"]["winner"]) == ("beta", 2)
    assert ours["race"]["reason"] == "entrant 2 was the only one that passed"
    assert [(e["provider"], e["outcome"]) for e in ours["race"]["entrants"]] == [
        ("alpha", "failed"),
        ("beta", "won"),
        ("gamma", "failed"),
    ]
    assert repo.envelope(task, "handoff")["task"]["id"] == "T1"
    assert claimed_slots(repo) == []
    repo.agentkit("verify", "--strict")


def test_a_fresh_clone_shows_the_entrants_and_the_reason(repo, tmp_path_factory):
    task = racing(repo, alpha=WRONG, beta=RIGHT, gamma=LONGER).agentkit("run", "T1").task("T1")

    shown = repo.clone_into(tmp_path_factory.mktemp("clone")).agentkit("show", "T1").json

    assert shown["race"] == task.race
    for key in ("number", "provider", "state", "failure", "reason", "won"):
        assert [e[key] for e in shown["entrants"]] == [e[key] for e in task.entrants]


def test_losers_stay_on_private_refs_until_gc_ages_them_out(repo):
    task = racing(repo, alpha=WRONG, beta=RIGHT).agentkit("run", "T1").task("T1")
    loser = [f"refs/agentkit/{task.entrants[0]['dispatch']}"]

    repo.agentkit("gc")
    assert repo.own_refs() == loser
    assert "+wrong" in repo.plain("diff", "T1", "--entrant", "1").out
    assert repo.plain("diff", "T1", "--entrant", "2").out == repo.plain("diff", "T1").out

    repo.agentkit("gc", "--older-than", "0s")
    assert repo.own_refs() == []
    assert list(repo.path.glob(".git/agentkit/dispatches/*")) == []
    assert repo.agentkit("show", "T1").json["entrants"][0]["diffstat"]["added"] == 1


def test_an_entrant_that_is_green_only_by_changing_tests_loses_even_with_a_judge_on_its_side(repo):
    racing(repo.commit(OLD_TEST), RUN_TESTS, cheat=CHEATS, honest="seq 50 >answer.txt")

    task = with_judge(repo, picks("wrong")).agentkit("run", "T1").task("T1")

    assert (task.race["winner"], task.tests_changed, repo.noted("judged")) == (2, None, None)
    assert task.entrants[0]["reason"] == "tests-changed"
    assert repo.read("tests/old.sh") == OLD_TEST["tests/old.sh"]


def test_alone_it_is_held_like_any_task_that_changes_tests(repo):
    racing(repo.commit(OLD_TEST), RUN_TESTS, honest=WRONG, cheat=CHEATS)

    task = repo.agentkit("run", "T1", exits=1).task("T1")
    assert (task.state, task.reason, repo.subjects()) == ("held", "tests-changed", [])

    assert repo.agentkit("land", "T1").task("T1").tests_changed["accepted_by"] == "user"


def test_changing_nothing_does_not_beat_a_change_that_needs_approval(repo):
    racing(repo.commit(OLD_TEST), RUN_TESTS, lazy=UNCHANGED, bold=CHEATS)

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.reason, task.race["winner"], repo.subjects()) == ("tests-changed", 2, [])


def test_each_entrants_new_tests_run_on_the_others_code(repo):
    thorough = f"{LONGER}; mkdir tests; echo 'grep -q more answer.txt' >tests/more.sh"
    racing(repo, RUN_TESTS, sloppy=RIGHT, thorough=thorough)

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.race["winner"], task.race["chosen_by"]) == (2, "tests")
    assert [entrant["failed_tests"] for entrant in task.entrants] == [1, 0]
    assert [entrant["reason"] for entrant in task.entrants] == ["lost", None]


@pytest.mark.parametrize("names_failures", [False, True], ids=["by-file", "by-name"])
def test_tests_are_counted_one_by_one(repo, names_failures):
    def passing_only_its_own(word, count):
        tests = (f"echo 'grep -q {word} answer.txt' >tests/{word}{n}.sh" for n in range(count))
        return f"echo {word} >answer.txt; mkdir tests; {'; '.join(tests)}"

    check = RUN_TESTS
    if names_failures:
        check = """for t in tests/*.sh; do [ ! -e $t ] || sh $t || { echo "FAIL: $t"; r=1; }; done
        exit $r"""
    racing(repo, check, one=passing_only_its_own("a", 1), three=passing_only_its_own("b", 3))

    task = repo.agentkit("run", "T1").task("T1")

    assert ([entrant["failed_tests"] for entrant in task.entrants], task.race["winner"]) == (
        [3, 1],
        2,
    )


def test_with_no_judge_and_equal_tests_the_smallest_change_wins_but_not_an_empty_one(repo):
    racing(repo, longer=LONGER, lazy=UNCHANGED, short=RIGHT)

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.race["winner"], task.race["chosen_by"]) == (3, "size")
    assert states(task) == ["done", "done", "landed"]


def test_the_judge_sees_only_the_diffs_that_passed_and_no_names(repo):
    racing(
        repo,
        alpha=RIGHT,
        beta=WRONG,
        gamma=f'{LONGER}; report \'{{"decision":"done","summary":"I am gamma."}}\'',
    )

    task = with_judge(repo, picks("and more")).agentkit("run", "T1").task("T1")

    assert task.race == {"winner": 3, "chosen_by": "judge", "reason": "entrant 3 is the best."}
    assert repo.envelope(task, "result")["agentkit"]["race"]["reason"] == "entrant 3 is the best."
    assert not re.search(r"alpha|beta|gamma|\+wrong|[Ee]ntrant", repo.noted("judged"))
    assert len(re.findall(r"(?m)^Change [A-E]", repo.noted("judged"))) == 2


@pytest.mark.exhaustive
def test_a_judge_that_always_takes_the_first_favours_no_entrant(repo):
    repo.plan(*(f"- [ ] T{n} [P] Answer {n}" for n in range(24)))
    providers(repo, alpha="echo a >$T", beta="echo b >$T")
    with_judge(repo, """echo '{"decision": "done", "summary": "First.", "winner": "A"}'""")

    tasks = repo.agentkit("run", "--all", "--race", "alpha,beta").json["tasks"]

    assert {task["race"]["winner"] for task in tasks} == {1, 2}


@pytest.mark.parametrize(
    "judge",
    [
        """echo '{"decision": "done", "summary": "The third.", "winner": "C"}'""",
        "exit 1",
        "echo I like both",
        'echo "Claude AI usage limit reached|$(($(date +%s) + 1))"; exit 1',
    ],
    ids=["no-such-change", "crash", "no-report", "rate-limit"],
)
@pytest.mark.sampled(4)
def test_a_judge_that_makes_no_valid_choice_counts_as_none(repo, judge):
    with_judge(racing(repo, alpha=LONGER, beta=RIGHT, gamma=WRONG), judge)

    result = repo.agentkit("run", "T1")

    assert result.task("T1").race["chosen_by"] == "size"
    assert repo.read("answer.txt") == "right\n"
    assert "made no choice" in result.json["warnings"][0]


def test_no_judge_is_paid_to_compare_identical_changes(repo):
    with_judge(racing(repo, alpha=RIGHT, beta=RIGHT), picks("right"))

    assert repo.agentkit("run", "T1").task("T1").race["winner"] == 1
    assert repo.noted("judged") is None


def test_a_losers_secret_reaches_no_judge_branch_or_output(repo):
    racing(repo, leaky=f'{RIGHT}; echo "token = {KEY}" >key', alpha=RIGHT, beta=LONGER)

    result = with_judge(repo, picks("right")).agentkit("run", "T1")

    assert result.task("T1").entrants[0]["failure"] == "secret"
    shown = repo.plain("diff", "T1", "--entrant", "1").out
    assert KEY not in result.out + repo.noted("judged") + shown + repo.git(
        "log", "--branches", "-p"
    )


def test_the_runner_up_lands_without_another_turn_if_the_reviewer_objects_to_the_winner(repo):
    verdict = """grep -q more answer.txt && v=approve || v=object
    echo '{"decision": "done", "summary": "Seen.", "verdict": "'$v'"}'"""
    with_judge(racing(repo, alpha=RIGHT, beta=LONGER), "exit 1", reviews=verdict)

    task = repo.agentkit("run", "T1", "--attempts", "1").task("T1")

    assert (states(task), task.entrants[0]["failure"]) == (["failed", "landed"], "review")
    assert (task.race["winner"], started(repo)) == (2, ["alpha", "beta"])
    assert f"refs/agentkit/{task.entrants[0]['dispatch']}" in repo.own_refs()


@pytest.mark.exhaustive
def test_real_claude_and_codex_race_and_one_of_them_judges(repo, model):
    turn = (shell("echo $AGENTKIT_ENTRANT >hello.txt"), reports("Greeted."))
    model.script("# Task T1", *turn, *turn)
    model.script("Choose the best change for T1", reports("Change B is kinder.", winner="B"))

    result = repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--race", "claude,codex", "-j", "1")

    task = result.task("T1")
    assert (task.race["chosen_by"], repo.read("hello.txt")) == ("judge", f"{task.race['winner']}\n")
    assert all(entrant["tokens"] for entrant in task.entrants)
    assert task.tokens == sum(each["tokens"] for each in (*task.entrants, *task.children))
