"""Flags of `run` that are also settings, and the flags that describe a prompt."""

import pytest

from agentkit import api
from tests.support.repo import until
from tests.support.scripts import WRITE


def test_the_setting_chooses_the_target_and_the_flag_wins(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 [P] Two").worker(WRITE).settings(run={"onto": "night"})

    assert "git merge night" in repo.plain("run", "T1").out
    assert (repo.subjects("night"), repo.subjects("main")) == (["T1: One"], [])
    assert [task["done"] for task in repo.agentkit("tasks").json["tasks"]] == [True, False]
    assert repo.agentkit("run", "T2", "--onto", "main", "--dry-run").json["target"] == "main"


@pytest.mark.parametrize(
    "options", [{"mode": api.Mode.REVIEW}, {"mode": api.Mode.DIRECT}, {"apart": True}]
)
def test_the_target_setting_leaves_work_on_the_current_branch_alone(repo, options):
    repo.plan("- [ ] T1 One").worker(WRITE).settings(run={"onto": "night"})

    assert api.preview(repo.project(), api.RunRequest(prompt="Look", **options)).target == "main"


def test_a_configured_target_that_was_merged_long_ago_is_pointed_out(repo):
    repo.git("branch", "night")
    repo.plan("- [ ] T1 One").worker(WRITE).settings(run={"onto": "night"})

    assert "night is behind your checkout" in repo.plain("run", "T1", "--dry-run").err


def test_only_the_users_own_settings_can_name_a_notify_command(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).settings(run={"notify": "touch $NOTES/repository"})
    repo.user_settings(run={"notify": 'echo "$AGENTKIT_EVENT" > $NOTES/user'})

    warnings = repo.agentkit("run", "T1").json["warnings"]

    assert until(lambda: repo.noted("user")) == "end\n"
    assert repo.noted("repository") is None
    assert any("run.notify" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("notify", " "),
        ("onto", ""),
        ("budget_usd", 0),
        ("budget_usd", float("inf")),
        ("budget_usd", float("nan")),
        ("budget_usd", "$5"),
        ("budget_tokens", -1),
        ("reserve_tokens", 1.5),
    ],
)
def test_a_value_that_cannot_work_is_refused_by_name(repo, key, value):
    repo.user_settings(run={key: value})

    with pytest.raises(api.UsageError, match=f"run.{key}"):
        api.preview(repo.project(), api.RunRequest(prompt="One"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "One", "notify": " "}, "--notify is empty"),
        ({"prompt": "One", "title": ""}, "--title is empty"),
        ({"prompt": "One", "title": "Two\nlines"}, "--title must be one line"),
        ({"all": True, "title": "One"}, "--title needs --prompt"),
        ({"all": True, "plan": ""}, "--plan is empty"),
        ({"all": True, "budget_usd": 0}, "more than 0"),
        ({"all": True, "budget_usd": float("nan")}, "finite"),
        ({"all": True, "budget_usd": 5}, "does not report its cost"),
        ({"all": True, "reserve_tokens": 101}, "reserves 101 of only 100 tokens"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(repo, options, message):
    repo.plan("- [ ] T1 One").worker(WRITE).settings(run={"budget_tokens": 100})

    with pytest.raises(api.UsageError, match=message):
        api.preview(repo.project(), api.RunRequest(**options))


def test_a_title_names_the_task_and_its_commit(repo):
    report = '{"decision": "done", "summary": "Done.", "subject": "Something else"}'
    repo.plan("- [ ] T1 One").worker(f"echo \"$BRIEF\" > brief.txt; report '{report}'")

    ended = repo.agentkit(
        "run", "--prompt", "Dates are off.\nFind out why.", "--title", "Fix dates"
    )

    (task,) = ended.json["tasks"]
    assert (task["title"], repo.subjects()) == ("Fix dates", [f"{task['id']}: Fix dates"])
    assert "Dates are off.\nFind out why." in repo.read("brief.txt")
