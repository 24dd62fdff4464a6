"""The user's uncommitted files, branches and tags are backed up, and what goes missing is named."""

import os

import pytest

from agentkit.engine.run import lost_work
from agentkit.git.checkout import backup
from agentkit.git.repository import Repository
from tests.support.repo import KEY, kill, needs, until
from tests.support.sandbox import needs_landlock

ONE = "- [ ] T1 One"
MINE = """
echo edit >> edited; echo stage >> staged; echo first >> both; git add staged both
echo second >> both; mkdir notes; seq 20 > notes/idea
git branch feature $(echo x > f; git add f; git commit -qm f f; git rev-parse HEAD)
git reset -q --soft HEAD~; git rm -qf f; git tag -am Release v1
"""
FILES = ["both", "edited", "notes/idea", "staged"]
STATE = "cat both edited notes/idea staged; git show :both; git rev-parse feature v1"
AS_WORKER = "export GIT_COMMITTER_NAME='agentkit worker d-1';"


@pytest.fixture
def busy(repo):
    """A user with every kind of work that is not pushed."""
    repo.commit(dict.fromkeys(("edited", "staged", "both"), "1\n")).plan(ONE).sh(MINE)
    repo.env["CHECKOUT"] = str(repo.path)
    return repo


def commands(warnings):
    return [warning.split("; to restore ")[1].split(": ", 1)[1] for warning in warnings]


def after(repo, script, plan=None):
    """What is reported as lost if this script runs after a backup, and the warnings."""
    ours = Repository.find(repo.path, repo.env)
    saved = backup.create(ours, with_files=True)
    repo.sh(script)
    lost = lost_work.find(ours, saved, plan, None, None)
    return [*lost.paths, *lost.refs], list(lost_work.explain(ours, saved, lost))


def backups(repo):
    return repo.git("for-each-ref", "--format=%(refname)", "refs/agentkit/backup").split()


def isolation(repo, run):
    return repo.envelope(run.task("T1"), "result")["isolation"]["status"]


def test_what_a_script_wipes_is_named_and_can_be_restored(busy):
    before = busy.sh(STATE)
    busy.unconfined().worker(
        """touch a; cd $CHECKOUT; git reset -q --hard; git clean -qfd
        git branch -qD feature; git tag -d v1"""
    )

    run = busy.agentkit("run", "T1")

    warnings = run.json["warnings"]
    assert "both, edited, notes/idea, staged" in warnings[0]
    assert isolation(busy, run) == "violated"
    busy.sh("git reflog expire --expire=now --all; git gc -q --prune=now; mkdir sub")
    busy.at(busy.path / "sub").sh("\n".join(commands(warnings)))
    assert busy.sh(STATE) == before


@needs_landlock
def test_a_sandboxed_worker_is_not_blamed_for_a_loss(busy):
    busy.user_settings(sandbox={"write": [], "mode": "require"})
    busy.worker("touch started; until [ -e $NOTES/go ]; do sleep 0.02; done")
    busy.agentkit("run", "T1", "--detach")
    until(lambda: busy.has(".agentkit/dispatch-worktrees/1/started"))
    busy.sh("rm -r notes; touch $NOTES/go")

    run = busy.agentkit("wait")

    assert "notes/idea is gone" in run.json["warnings"][0]
    assert isolation(busy, run) == "clean"


def test_an_index_that_lags_behind_a_commit_is_no_staged_work(repo):
    repo.commit({"diary": "1\n"}).commit({"diary": "2\n"})
    repo.git("reset", "-q", "HEAD~", "--", "diary")  # as in the middle of `git commit diary`

    assert after(repo, "git reset -q") == ([], [])


def test_a_backup_touches_no_index_is_not_pushed_and_ages_out(busy):
    busy.write("token", KEY).write("film", "x" * 10_000_001).worker("touch a")
    index = (busy.path / ".git/index").read_bytes()

    run = busy.agentkit("run", "T1", "--onto", "night")

    (warning,), (ref,) = run.json["warnings"], backups(busy)
    assert warning.startswith("not backed up: film")
    assert isolation(busy, run) == "clean"
    assert (busy.path / ".git/index").read_bytes() == index
    assert busy.git("ls-tree", "-r", "--name-only", ref).split() == [*FILES, "token"]
    assert KEY not in run.out + run.err + busy.git("log", "-p", "--branches", "--tags")
    busy.agentkit("gc")
    assert backups(busy) == [ref]
    busy.agentkit("gc", "--older-than", "0")
    assert backups(busy) == []


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("git checkout -q edited; git restore -SW staged", ["edited", "staged"]),
        (": > edited; rm both", ["both", "edited"]),
        ("rm -r notes; seq 100 120 > other", ["notes/idea"]),
        (f"{AS_WORKER} git branch -f feature main", ["refs/heads/feature"]),
        ("git update-ref refs/heads/feature main", ["refs/heads/feature"]),
        ("git branch agentkit/x feature; git branch -qD feature", ["refs/heads/feature"]),
        (
            "git checkout -q edited; echo 2 >> edited; git commit -qm 'T1\n\nAgentkit-Dispatch: d' "
            "edited",
            ["edited"],
        ),
    ],
)
def test_a_loss_is_found_and_its_command_works(busy, script, lost):
    files, tip = "cat both edited notes/idea staged", busy.git("rev-parse", "feature")
    before = busy.sh(files)

    found, warnings = after(busy, script)

    assert found == lost
    busy.sh("\n".join(commands(warnings)))
    assert busy.sh(files) == before
    assert tip in busy.git("rev-parse", "--branches=feature*")


@pytest.mark.parametrize(
    "script",
    [
        "echo new > edited; echo 3 >> both; git add both; git reset -q staged; echo x > notes/idea",
        "echo more >> edited; git add -A; git commit -qm all; git commit -q --amend -m again",
        "git stash -qu; git switch -q feature",
        "echo 3 >> edited; git switch -qc new; git add -A; git commit -qm x; git switch -q main",
        "git mv both moved; mv notes/idea plan; echo 21 >> plan; git branch -m feature other",
        "mv notes docs; echo 21 >> docs/idea; git add docs; git commit -qm docs docs",
        "git stash -qu; git switch -q feature; echo y > f; git commit -qa --amend -m g",
        "git commit -qam x; git rebase -q main feature; git branch -m other",
        "git commit -qam x; git merge --squash feature; git commit -m f; git branch -D feature",
        "git commit -qam x; git merge -q --no-edit feature; git branch -qd feature",
        "git rebase -q --autostash -x false HEAD~ || true",
        "git tag v1.0 v1; git tag -d v1",
    ],
)
def test_the_users_own_changes_raise_no_alarm(busy, script):
    assert after(busy, script) == ([], [])


@pytest.mark.parametrize(
    ("last_step", "lost"), [("git merge -q feature", []), ("true", ["refs/heads/feature"])]
)
def test_an_amended_branch_may_be_deleted_once_it_is_merged(repo, last_step, lost):
    repo.git("switch", "-qc", "feature")
    repo.commit({"f": "1\n"})
    amend = "echo 2 > f; git commit -qa --amend -m f; git switch -q main"

    assert after(repo, f"{amend}; {last_step}; git branch -qD feature")[0] == lost


def test_a_rebased_branch_is_lost_if_it_is_deleted_unmerged(repo):
    repo.git("switch", "-qc", "feature")
    repo.commit({"f": "1\n"}).git("switch", "-q", "main")
    repo.commit({"g": "1\n"}).git("switch", "-q", "feature")

    script = "git rebase -q main; git switch -q main; git branch -qD feature"

    assert after(repo, script)[0] == ["refs/heads/feature"]


def test_work_that_was_pushed_is_not_lost_with_its_branch(repo):
    repo.write("README.md", "mine\n")
    script = """git switch -qc fix; echo more >> README.md; git commit -qam fix
    git update-ref refs/remotes/origin/fix HEAD; git switch -q main; git branch -qD fix"""

    assert after(repo, script) == ([], [])


def test_a_pulled_commit_does_not_hide_the_loss_of_an_edit_to_its_file(repo):
    repo.write("README.md", "mine\n")
    script = """echo theirs > README.md; git commit -qam theirs --author 'Other <o@example.invalid>'
    git update-ref refs/remotes/origin/main HEAD"""

    assert after(repo, script)[0] == ["README.md"]


def test_closing_an_editor_raises_no_alarm(repo):
    for name in (".a.py.swp", "src/.b.swo", "#a.py#", "a.py~", ".~lock.a.odt#", "~$a.docx", "swp"):
        repo.write(name, name)
    repo.sh("ln -s user@host.1 .#a.py")

    assert after(repo, "git clean -qfd")[0] == ["swp"]


def test_a_log_of_all_refs_does_not_print_the_backed_up_files(repo):
    repo.write(".env", KEY).sh(f"echo {KEY} > b; git add b; echo more >> b")

    assert after(repo, "git reset -q --hard; git clean -qf")[0] == [".env", "b"]
    assert KEY not in repo.git("log", "--all", "-p")


def test_a_version_that_is_only_staged_is_watched_too(repo):
    repo.sh("echo mine >> README.md; git add README.md; git restore -s HEAD README.md")
    assert after(repo, "true") == ([], [])

    repo.sh("\n".join(commands(after(repo, "git reset -q")[1])))

    assert repo.git("show", ":README.md").endswith("mine")


def test_any_name_is_restored_and_a_large_file_is_only_named(repo):
    names = ["-rf", "it's *", "a\nb", os.fsdecode(b"caf\xe9")]
    for name in names:
        repo.write(name, ascii(name))
    repo.write("film", "x" * 10_000_001).sh("ln -s nowhere link")

    _, (restorable, large) = after(repo, "git clean -qf")

    repo.sh(commands([restorable])[0])
    assert [repo.read(name) for name in names] == list(map(ascii, names))
    assert os.readlink(repo.path / "link") == "nowhere"
    assert large == "your work in film is gone, and was not backed up"


def test_a_tick_that_undoes_a_reopening_is_no_loss(repo):
    repo.plan("- [x] T1 One").write("PLAN.md", f"{ONE}\n")
    assert after(repo, "git checkout -q PLAN.md", "PLAN.md") == ([], [])

    repo.write("PLAN.md", f"{ONE}\n- [ ] T2 Two\n")
    assert after(repo, "git checkout -q PLAN.md", "PLAN.md")[0] == ["PLAN.md"]


@pytest.mark.parametrize(
    "command",
    [
        ("resume",),
        pytest.param(("run", "--all"), marks=pytest.mark.exhaustive),
        pytest.param(("gc", "--older-than", "0"), marks=pytest.mark.exhaustive),
    ],
)
def test_a_loss_under_a_killed_supervisor_is_still_reported(busy, command):
    busy.unconfined().worker("touch a; note ready; await go; rm -rf $CHECKOUT/notes; note wiped")
    running = busy.spawn("run", "--all")
    busy.await_note("ready")
    kill(busy.status().json["supervisor_pid"])
    busy.finish(running)
    busy.note("go")
    busy.await_note("wiped")

    result = busy.agentkit(*command)

    said = result.json.get("warnings") or result.json["saved"]
    (restore,) = commands(line for line in said if "notes/idea" in line)
    busy.sh(restore)
    assert busy.has("notes/idea")
    assert command[0] == "gc" or isolation(busy, result) == "violated"


@pytest.mark.exhaustive
def test_the_files_of_a_landing_that_was_cut_short_are_not_the_users(repo):
    repo.plan(ONE).worker("echo whole > a")
    repo.once_at(
        "--ff-only", 'for new; do :; done; "$GIT" read-tree -mu HEAD $new; kill -9 $PPID $$'
    )
    assert repo.agentkit("run", "T1", "--check", "true", exits=1).json["state"] == "interrupted"

    resumed = repo.agentkit("resume")

    assert (resumed.json["warnings"], backups(repo)) == ([], [])


@needs("git-crypt")
def test_git_crypts_files_are_backed_up_encrypted(repo):
    repo.sh("git-crypt init")
    repo.commit({".gitattributes": "secret filter=git-crypt\n"})
    repo.write("secret", "the password is hunter-two-three\n").sh("cp secret copy")

    found, (restorable, unsaved) = after(repo, "git clean -qf")

    assert (found, unsaved) == (
        ["copy", "secret"],
        "your work in copy is gone, and was not backed up",
    )
    assert "hunter" not in repo.git("show", f"{backups(repo)[0]}:secret")
    repo.sh(commands([restorable])[0])
    assert "hunter" in repo.read("secret")


@pytest.mark.exhaustive
def test_a_turn_that_an_answer_starts_has_a_backup_of_its_own(busy):
    busy.unconfined().worker(
        """echo theirs > later
        if [ -e $NOTES/asked ]; then cp later $CHECKOUT; exit; fi
        note asked
        report '{"decision": "ask", "summary": "Stuck", "questions": [{"question": "Which?"}]}'"""
    )
    assert busy.agentkit("run", "T1", "--no-land", exits=1).states == {"T1": "asking"}
    busy.sh("git checkout -q edited; echo mine > later")  # between runs, so no alarm

    busy.agentkit("answer", "T1", "This one")

    (restore,) = commands(busy.agentkit("wait").json["warnings"])
    busy.sh(restore)
    assert (busy.read("later"), busy.read("edited")) == ("mine\n", "1\n")
