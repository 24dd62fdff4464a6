"""A landing gives the repository's hooks, and the commit, what `git commit` on the target would."""

import json

import pytest

from tests.support.git_hooks import hook
from tests.support.node import NODE_MODULES
from tests.support.node import node_tools as node_tools
from tests.support.repo import KEY
from tests.support.scripts import UNCHANGED

CONVENTIONAL = (
    'echo try >> $NOTES/tries; touch litter; grep -qE "^(feat|fix|chore): [a-z]" "$1" '
    '|| { echo "Use a type."; exit 1; }'
)
SEES = """{
    echo "$(basename "$0") ${2-} on $(git branch --show-current) after $(git log -1 --format=%s)"
    echo "by $GIT_AUTHOR_NAME <$GIT_AUTHOR_EMAIL>, staged: $(git diff --cached --name-only)"
    [ -z "${1-}" ] || head -1 "$(git rev-parse --git-path COMMIT_EDITMSG)"
    git config team.name
} >> $NOTES/seen"""


def proposes(subject):
    report = {"decision": "done", "summary": "Done.", "subject": subject}
    return f"touch a; report '{json.dumps(report)}'"


def test_the_hooks_see_what_they_see_in_a_git_commit(repo):
    repo.commit({".gitconfig": "[team]\nname = shop\n"}).plan("- [ ] T1 One").worker("touch a")
    repo.settings(commit={"subject": "{title}"}).git("config", "include.path", "../.gitconfig")
    repo.git("switch", "-qc", "SHOP-7")
    for name in ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"):
        hook(repo, name, SEES)
    repo.sh("touch a; git add a; git commit -qm One; mv $NOTES/seen $NOTES/by-git")
    repo.sh("git reset -q --hard HEAD~; git switch -q main")

    repo.agentkit("run", "T1", "--onto", "SHOP-7")
    assert repo.noted("seen") == repo.noted("by-git")


@pytest.mark.parametrize(
    "script",
    [
        'git interpret-trailers --in-place --trailer "Signed-off-by: $GIT_AUTHOR_NAME" "$1"',
        'printf "\\nSigned-off-by: %s\\n\\n" "$GIT_AUTHOR_NAME" >> "$1"',
    ],
)
@pytest.mark.sampled(2)
def test_prepare_commit_msg_signs_off_before_commit_msg_asks_for_it(repo, script):
    hook(repo.plan("- [ ] T1 One").worker("touch a"), "prepare-commit-msg", script)
    hook(repo, "commit-msg", 'grep -q ^Signed-off-by "$1"')

    task = repo.agentkit("run", "T1").task("T1")

    assert repo.git("log", "-1", "--format=%s%n%(trailers)") == (
        f"T1: One\nAgentkit-Task: T1\nAgentkit-Dispatch: {task.dispatch}\nSigned-off-by: Test User"
    )


def test_hooks_that_need_a_terminal_or_a_staged_file_stop_no_checkpoint(repo):
    repo.plan("- [ ] T1 Checkpoint — check: true").worker(UNCHANGED)
    hook(repo, "prepare-commit-msg", "exec < /dev/tty && git cz --hook || true")
    hook(repo, "pre-commit", "git diff --cached --name-only | grep .")

    result = repo.agentkit("run", "T1")

    assert "needs a terminal" in result.json["warnings"][0]


@pytest.mark.exhaustive
def test_a_message_hook_whose_program_is_missing_costs_no_turn(repo):
    hook(repo.plan("- [ ] T1 One").worker("touch a"), "commit-msg", 'commitlint --edit "$1"')

    result = repo.agentkit("run", "T1", exits=1)

    assert (result.json["state"], repo.noted("started")) == ("paused", None)
    assert "commitlint: not found" in result.json["message"]
    hook(repo, "commit-msg", "true")
    repo.agentkit("resume")


def test_a_hook_cannot_move_the_target(repo):
    amends = "[ -e x ] || { touch x; git add x; git commit -qn --amend -m Amended; }; exit 4"
    hook(repo.plan("- [ ] T1 One").worker("touch a"), "post-commit", amends)

    result = repo.agentkit("run", "T1")

    assert repo.git("rev-parse", "main") == result.task("T1").commit
    assert result.json["warnings"] == ["T1: the post-commit hook exited with 4"]


def test_a_hook_that_collects_garbage_keeps_the_users_stashes(repo):
    hook(repo.plan("- [ ] T1 One").worker("touch a"), "post-commit", "git gc -q --prune=now")
    repo.sh("for text in older newer; do echo $text > README.md; git stash -q; done")

    assert repo.agentkit("run", "T1").json["warnings"] == []
    assert repo.file_at("stash@{1}", "README.md") == "older"


def test_a_hook_that_protects_the_branch_stops_the_run_and_spends_no_attempt(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker("touch $T")
    protects = '[ "$(git branch --show-current)" != main ] || { echo Not on main.; exit 1; }'
    hook(repo, "pre-commit", protects)

    result = repo.agentkit("run", "--all", exits=1)

    assert (result.task("T1").reason, result.task("T2").state) == ("branch-refused", "waiting")
    repo.agentkit("run", "--all", "--onto", "night")
    assert repo.noted("started").split() == ["T1", "T1", "T2"]  # work never changes its target


@pytest.mark.exhaustive
def test_the_commit_has_the_identity_that_is_set_for_the_target_branch(repo):
    repo.plan("- [ ] T1 One").worker("touch a").write(".git/night", "[user]\nname = Night Owl\n")
    repo.git("config", "includeIf.onbranch:night.path", "night")

    repo.agentkit("run", "T1", "--onto", "night")
    assert repo.git("log", "-1", "--format=%an, %cn", "night") == "Night Owl, Night Owl"


def test_a_subject_that_the_hook_accepts_is_found_before_the_first_turn(repo):
    repo.plan("- [ ] T1 [US1] Add the parser.", "- [ ] T2 Fix CSV export")
    hook(repo.worker("cp $NOTES/tries $T"), "commit-msg", CONVENTIONAL)

    repo.agentkit("run", "--all")

    assert repo.subjects() == ["feat: add the parser (T1)", "fix: fix CSV export (T2)"]
    assert (repo.read("T1"), repo.noted("tries")) == ("try\n" * 2, "try\n" * 4)
    assert "Use a type." in repo.noted("brief-T1-1")
    assert not repo.has("litter")


@pytest.mark.parametrize(
    ("proposal", "setting", "subject"),
    [
        ("fix: read quoted cells", {}, "fix: read quoted cells"),
        ("Read quoted cells", {}, "feat: one (T1)"),
        (f"fix: drop {KEY}\nand more", {}, "fix: drop [masked]"),
        ("fix: read quoted cells", {"subject": "chore: task {id}"}, "chore: task T1"),
    ],
)
@pytest.mark.sampled(4)
def test_a_worker_may_propose_the_subject(repo, proposal, setting, subject):
    repo.plan("- [ ] T1 One").worker(proposes(proposal)).settings(commit=setting)
    hook(repo, "commit-msg", CONVENTIONAL)

    repo.agentkit("run", "T1")
    assert repo.subjects() == [subject]


MANAGERS = {
    "husky": {
        ".husky/commit-msg": 'commitlint --edit "$1"\n',
        ".husky/prepare-commit-msg": 'echo "Signed-off-by: $GIT_AUTHOR_NAME" >> "$1"\n',
    },
    "lefthook install": {
        "lefthook.yml": "commit-msg:\n  jobs:\n    - run: commitlint --edit\n"
        "prepare-commit-msg:\n  jobs:\n"
        "    - run: git interpret-trailers --in-place --trailer Signed-off-by=Test\\ User {1}\n"
    },
}


@pytest.mark.parametrize("install", MANAGERS)
@pytest.mark.exhaustive
def test_real_commitlint_accepts_the_subject_of_any_title(repo, node_tools, install):
    rules = {"extends": [str(NODE_MODULES / "@commitlint/config-conventional/lib/index.js")]}
    repo.commit({"package.json": json.dumps({"commitlint": rules}), **MANAGERS[install]})
    repo.plan("- [ ] T1 API docs.", "- [ ] T2 `Parser` " + "With Long Words " * 9)
    repo.worker("touch $T").settings(run={"checks": []}).sh(f"{install}; agentkit init")
    hooks = repo.sh("cat .git/config .git/hooks/*")

    repo.agentkit("run", "--all")

    assert repo.subjects()[0] == "docs: api docs (T1)"
    assert repo.git("log", "-1", "--format=%(trailers:key=Signed-off-by)").endswith("Test User")
    assert repo.sh("cat .git/config .git/hooks/*") == hooks


@pytest.mark.exhaustive
def test_where_no_usual_subject_will_do_the_worker_is_asked_and_the_user_is_told(repo):
    repo.plan("- [ ] T1 One").worker(proposes("SHOP-7 Add one"))
    hook(repo, "commit-msg", 'grep -q ^SHOP- "$1" || { echo Name the ticket.; exit 1; }')

    result = repo.agentkit("run", "T1")

    assert repo.subjects() == ["SHOP-7 Add one"]
    assert "Name the ticket." in repo.noted("brief-T1-1")
    assert "reject agentkit's usual commit subjects" in result.json["warnings"][0]


@pytest.mark.exhaustive
def test_hooks_see_the_branch_in_a_reftable_repository(repo):
    if repo.run("git", "refs", "migrate", "--ref-format=reftable").code:
        pytest.skip("needs a git that has reftable")
    repo.plan("- [ ] T1 One").worker("touch a")
    hook(repo, "prepare-commit-msg", 'sed -i "1s/^/$(git branch --show-current) /" "$1"')

    repo.agentkit("run", "T1", "--onto", "SHOP-7")
    assert repo.subjects("SHOP-7") == ["SHOP-7 T1: One"]
