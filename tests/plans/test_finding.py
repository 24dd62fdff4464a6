from pathlib import Path

import pytest

from agentkit.core.errors import UsageError
from agentkit.plans import find_plan, read_plan

FEATURE = "agent-docs/doflow/{}/plan.md".format


def write(root, path, text="- [ ] T1 a\n"):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def find(root, named=None, configured=None, branch=None, cwd=None):
    where = {"named": named and Path(named), "configured": configured, "branch": branch}
    return find_plan(root, cwd=cwd, **where)


def refusal(root, **how):
    with pytest.raises(UsageError) as caught:
        find(root, **how)
    return caught.value


def test_the_flag_beats_the_setting_which_beats_the_branch(tmp_path):
    for path in ("a.md", "b.md", "PLAN.md", FEATURE("012-login")):
        write(tmp_path, path)

    assert find(tmp_path, "a.md", "b.md", "012-login") == "a.md"
    assert find(tmp_path, None, "b.md", "012-login") == "b.md"
    assert find(tmp_path, branch="feat/012-login") == FEATURE("012-login")
    assert find(tmp_path, branch="012-fixes") == FEATURE("012-login")
    assert read_plan(tmp_path, FEATURE("012-login")).slug == "012-login"


def test_the_only_plan_with_open_tasks_is_chosen(tmp_path):
    write(tmp_path, "PLAN.md", "- [x] T1 a\n")
    assert find(tmp_path) == "PLAN.md"

    write(tmp_path, "todo.md")
    assert find(tmp_path) == "todo.md"


def test_a_broken_plan_does_not_make_another_one_run(tmp_path):
    write(tmp_path, "PLAN.md", "- [ ] T1 a — depends-on: T9\n")
    write(tmp_path, "TODO.md")

    error = refusal(tmp_path)

    assert error.code == "several-plans"
    assert "PLAN.md, TODO.md" in error.message


def test_a_missing_plan(tmp_path):
    write(tmp_path, "ideas.md")

    assert refusal(tmp_path).code == "no-plan"
    assert refusal(tmp_path, named="idas.md").hint == "did you mean ideas.md?"


def test_a_name_starts_at_the_current_folder_and_may_be_a_folder(tmp_path):
    write(tmp_path, "sub/feature/tasks.md")

    assert find(tmp_path, "feature", cwd=tmp_path / "sub") == "sub/feature/tasks.md"


def test_a_symlink_is_followed_inside_the_repository_only(tmp_path):
    root = tmp_path / "repo"
    write(root, "docs/real.md")
    write(tmp_path, "outside.md")
    (root / "PLAN.md").symlink_to("docs/real.md")
    (root / "TODO.md").symlink_to("../outside.md")

    assert find(root) == "docs/real.md"
    assert refusal(root, named="TODO.md").code == "plan-outside-repository"
    assert refusal(root, configured="../outside.md").code == "plan-outside-repository"
