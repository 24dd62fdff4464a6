"""How a race's entrants start, what they can see, and how they are retried."""

import json

import pytest

from tests.support.races import IS_RIGHT, RIGHT, WRONG, providers, racing, started, states
from tests.support.repo import until
from tests.support.scripts import RUN_TESTS, assert_no_commit_is_red

COUNTS = """mkdir $NOTES/busy-$$; ls -d $NOTES/busy-* | wc -l >>$NOTES/counts
sleep 0.2; echo $AGENTKIT_ENTRANT >$T; rmdir $NOTES/busy-$$"""
LOOKS_AROUND = """{
git log --all --reflog -p; git for-each-ref; git stash list; git worktree list
git cat-file --batch-all-objects --batch | tr -cd "\\n -~"; git fsck --unreachable --no-reflogs
git status --short; git diff HEAD; git add -A; git commit -qm Mine
} >$NOTES/seen-$AGENTKIT_ATTEMPT 2>$NOTES/errors-$AGENTKIT_ATTEMPT"""


def most_at_once(repo):
    return max(map(int, repo.noted("counts").split()))


@pytest.mark.parametrize("jobs", [1, 2])
def test_entrants_count_against_jobs(repo, jobs):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker(COUNTS)

    result = repo.agentkit("run", "--all", "--race", "3", "-j", str(jobs))

    assert result.states == {"T1": "landed", "T2": "landed"}
    assert (len(repo.noted("counts").split()), most_at_once(repo) <= jobs) == (6, True)


def test_entrants_work_at_the_same_time_from_one_base_in_their_own_worktrees(repo):
    repo.plan("- [ ] T1 One").worker(
        """echo "$(git rev-parse HEAD) $PWD" >>$NOTES/places; note $AGENTKIT_ENTRANT
        await 1; await 2; await 3; echo $AGENTKIT_ENTRANT >answer.txt"""
    )

    repo.agentkit("run", "T1", "--race", "3")

    bases, places = zip(*map(str.split, repo.noted("places").splitlines()), strict=True)
    assert (len(set(bases)), len(set(places))) == (1, 3)


def test_entrants_count_against_their_accounts_jobs(repo):
    repo.plan("- [ ] T1 One").worker(COUNTS)
    repo.user_settings(providers={"script": {"account": "work", "accounts": {"work": {"jobs": 1}}}})

    task = repo.agentkit("run", "T1", "--race", "3").task("T1")

    assert (most_at_once(repo), states(task)) == (1, ["landed", "done", "done"])


@pytest.mark.parametrize("limit", ["run", "account"])
@pytest.mark.sampled(2)
def test_the_judge_and_the_winners_reviewer_count_against_jobs_too(repo, limit):
    answer = {"decision": "done", "summary": "Fine.", "verdict": "approve", "winner": "A"}
    repo.plan("- [ ] T1 [P] One — race: 2", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three")
    repo.worker(
        f"""mkdir $NOTES/busy-$$; ls -d $NOTES/busy-* | wc -l >>$NOTES/counts; sleep 0.4
        [ "$AGENTKIT_READ_ONLY" ] && echo '{json.dumps(answer)}' || echo $AGENTKIT_ENTRANT >$T
        rmdir $NOTES/busy-$$"""
    ).settings(review={"provider": "script"}, run={"jobs": 1 if limit == "run" else 4})
    if limit == "account":
        accounts = {"account": "work", "accounts": {"work": {"jobs": 1}}}
        repo.user_settings(providers={"script": accounts})

    assert repo.agentkit("run", "--all").task("T1").race["chosen_by"] == "judge"
    assert (len(repo.noted("counts").split()), most_at_once(repo)) == (8, 1)


def test_an_entrant_that_starts_late_has_the_same_base(repo):
    racing(repo, alpha=f"note working; await go; {WRONG}", beta=f"ls >$NOTES/files; {RIGHT}")
    repo.agentkit("run", "T1", "-j", "1", "--detach")
    repo.await_note("working")

    repo.commit({"later.txt": "later\n"}).note("go")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert "later.txt" not in repo.noted("files")
    assert repo.has("later.txt")


@pytest.mark.parametrize("upkeep", ["true", "git gc -q --prune=now"])
@pytest.mark.sampled(2)
def test_no_git_command_shows_an_entrant_the_work_of_another(repo, upkeep):
    racing(
        repo,
        alpha="echo hush-hush >answer.txt; git add -A; git commit -qm Mine; git branch mine",
        beta=f"await go; {RIGHT}; {LOOKS_AROUND}",
    )
    repo.agentkit("run", "T1", "--detach")
    until(lambda: states(repo.status().task("T1")) == ["failed", "running"])

    repo.sh(upkeep)
    repo.note("go")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert "A project." in repo.noted("seen-1")
    assert "hush-hush" not in repo.noted("seen-1")
    assert repo.noted("errors-1") == ""


def test_if_none_passes_each_entrant_continues_its_own_work_and_learns_of_all_failures(repo):
    check = IS_RIGHT + ' || { echo "got $(wc -c <answer.txt)"; false; }'
    second = f"if [ $AGENTKIT_ATTEMPT = 2 ]; then {LOOKS_AROUND}; echo right >>answer.txt; exit; fi"
    racing(repo, check, alpha="echo hush-hush >answer.txt", beta=f"{second}; echo bb >answer.txt")

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.attempts, repo.read("answer.txt")) == (2, "bb\nright\n")
    for brief in map(repo.noted, ("brief-alpha-2", "brief-beta-2")):
        assert "got 10" in brief
        assert "got 3" in brief
    assert "+bb" in repo.noted("seen-2")
    assert repo.noted("errors-2") == ""
    assert "+hush-hush" not in repo.noted("seen-2")


def test_a_task_whose_races_all_fail_keeps_the_work_that_came_furthest(repo):
    racing(repo, alpha="exit 1", beta=WRONG)

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.state, task.failure, task.race) == ("failed", "check", None)
    assert (states(task), started(repo)) == (["failed"] * 2, ["alpha"] * 2 + ["beta"] * 2)
    assert repo.file_at(task.branch, "answer.txt") == "wrong"


def test_every_entrant_starts_from_what_the_user_added_to_the_failed_work(repo):
    racing(
        repo, alpha=WRONG, beta="[ -e mine.txt ] && echo right >answer.txt || echo no >answer.txt"
    )
    branch = repo.agentkit("run", "T1", exits=1).task("T1").branch
    repo.git("switch", "-q", branch)
    repo.commit({"mine.txt": "mine\n"}).git("switch", "-q", "main")

    assert repo.agentkit("resume", "T1").task("T1").race["winner"] == 2
    assert repo.read("mine.txt") == "mine\n"


def test_race_on_retry_races_only_the_task_that_failed(repo):
    repo.plan("- [ ] T1 Easy", "- [ ] T2 Hard")
    repo.worker(f"case $T in T1) echo easy >easy.txt ;; *) {WRONG} ;; esac")
    providers(repo, alpha="exit 1", beta=RIGHT)
    repo.settings(run={"checks": [IS_RIGHT], "race_on_retry": ["alpha", "beta"]})

    result = repo.agentkit("run", "--all")

    assert (result.task("T1").entrants, states(result.task("T2"))) == ([], ["failed", "landed"])
    assert (result.task("T2").attempts, started(repo)) == (2, ["T1", "T2", "alpha", "beta"])
    assert "Attempt 1 did not land" in repo.noted("brief-beta-2")


def test_a_lineup_of_one_is_an_ordinary_attempt_by_that_entrant(repo):
    repo.plan("- [ ] T1 Hard").worker(WRONG)
    providers(repo, strong=f"echo $AGENTKIT_MODEL >model; {RIGHT}")
    repo.settings(run={"checks": [IS_RIGHT], "race_on_retry": ["strong:big/x:7b"]})

    assert repo.agentkit("run", "T1").task("T1").entrants == []
    assert repo.read("model") == "big/x:7b\n"


def test_the_winner_alone_resolves_a_conflict(repo):
    racing(repo, alpha=WRONG, beta=f"note working; await go; {RIGHT}")
    repo.agentkit("run", "T1", "--attempts", "1", "--detach")
    repo.await_note("working")

    repo.commit({"answer.txt": "right, says the user\n"}).note("go")

    task = repo.agentkit("wait").task("T1")
    assert (repo.read("answer.txt"), started(repo)) == ("right\n", ["alpha", "beta", "beta"])
    assert states(task) == ["failed", "landed"]
    assert repo.envelope(task, "result")["agentkit"]["race"]["winner"] == 2
    assert repo.plain("diff", "T1", "--entrant", "2").out == repo.plain("diff", "T1").out
    assert task.entrants[1]["diffstat"] == {"files": 1, "added": 1, "removed": 1}


def test_a_flags_model_goes_only_to_its_own_provider(repo):
    notes_model = "echo $AGENTKIT_ENTRANT=$AGENTKIT_MODEL >>$NOTES/models; echo x >$T"
    providers(repo.plan("- [ ] T1 One").worker(notes_model), other=notes_model)

    repo.agentkit("run", "T1", "--model", "mine", "--race", "script, other, script:big")

    assert sorted(repo.noted("models").split()) == ["1=mine", "2=", "3=big"]


@pytest.mark.parametrize("flag", [("--race", "1"), ("--provider", "script")])
def test_a_flag_overrides_the_race_of_a_tasks_line(repo, flag):
    racing(repo, alpha=RIGHT, beta=RIGHT).worker(RIGHT)

    assert repo.agentkit("run", "T1", *flag).task("T1").entrants == []
    assert started(repo) == ["T1"]


def test_a_race_for_failing_tests_is_held_until_their_implementation_lands(repo):
    repo.plan("- [ ] T1 Write the test", "- [ ] T2 Implement").settings(run={"checks": [RUN_TESTS]})
    repo.worker(
        f"""case $T in T2) {RIGHT}; exit ;; esac
        mkdir tests; echo "grep -q right answer.txt # $AGENTKIT_ENTRANT" >tests/answer.sh
        report '{{"decision": "done", "summary": "Red.", "expect_fail": true}}'"""
    )

    assert repo.agentkit("run", "--all", "--race", "2").states == {"T1": "landed", "T2": "landed"}
    assert repo.subjects() == ["T2: Implement", "T1: Write the test"]
    assert_no_commit_is_red(repo)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--race", "6"), "from 1 to 5"),
        (("--race", ""), "empty"),
        (("--race", "script,codx"), "codx"),
        (("--race", "script,script:work"), "names an account"),
        (("--race", "2", "--mode", "direct"), "--mode direct"),
        (("--race", "2", "--kind", "code"), "interactive"),
        (("--race", "2", "--budget-usd", "1"), "does not report its cost"),
    ],
)
def test_a_race_that_cannot_work_is_refused_before_any_turn(repo, flags, words):
    repo.plan("- [ ] T1 One").worker(RIGHT)
    repo.user_settings(providers={"script": {"accounts": {"work": {}}}})

    assert words in repo.agentkit("run", "T1", *flags, exits=2).error.message
    assert started(repo) == []


@pytest.mark.parametrize("entrants", [["script"] * 6, ["script", "codx"], "script"])
def test_a_wrong_race_on_retry_is_refused_before_the_first_attempt(repo, entrants):
    repo.plan("- [ ] T1 One").worker(RIGHT).settings(run={"race_on_retry": entrants})

    repo.agentkit("run", "T1", exits=2)

    assert started(repo) == []


def test_a_dry_run_lists_the_entrants(repo):
    racing(repo, alpha=RIGHT, beta=RIGHT)

    preview = repo.agentkit("run", "T1", "--dry-run", "--race", "beta:big,alpha")

    assert preview.task("T1").entrants == ["beta:big", "alpha"]
