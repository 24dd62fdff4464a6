"""Git works in a slot, and changes nothing of the user's."""

import pytest

from agentkit.core.settings import WorktreeSettings
from agentkit.hosts.slots.pool import Pool
from tests.support.git_hooks import opened, picture
from tests.support.repo import Repo, needs

TASK = "- [ ] T1 One"
SLOT = ".agentkit/dispatch-worktrees/1"
slow = pytest.mark.exhaustive

USES_GIT = """set -e
test -z "$(git status --porcelain)$(git stash list)"
test "$(git describe)" = v1
git switch -qc mine; echo one > in/one; git add in; git commit -qm one; git tag -am two v2
echo more >> in/a; git stash -q; git stash pop -q; git commit -qam two
git rebase -qf HEAD~2; git branch -qD side; git tag -d v1; git branch -f main
git config user.name Bot; git config --local --unset team.name; git remote remove other
git remote add self .; git fetch -q self; git reflog expire --expire=now --all
git gc -q --prune=now; git fsck --no-dangling"""

LFS = "git lfs install; git lfs track 'in/*'; git add --renormalize .; git add -A; git commit -qm x"
CRYPT = """git-crypt init; echo 'in/* filter=git-crypt diff=git-crypt' > .gitattributes
git add --renormalize .; git add -A; git commit -qm x"""
CLONE = "git config uploadpack.allowFilter true; git clone -q {} file://$PWD ../clone"
SUBMODULE = """git init -q ../super; cd ../super
git -c protocol.file.allow=always submodule -q add ../repo clone; ln -s super/clone .."""
BARE = "git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../clone main"
LINKED = "git switch -q --detach; git worktree add -q ../clone main"


def users_git(repo):
    """Return the user's refs, stash, config and hooks, except for the branch that tasks land on."""
    common = opened(repo).common
    refs = repo.git("for-each-ref").splitlines()
    refs = [ref for ref in refs if "refs/agentkit/" not in ref and "refs/heads/main" not in ref]
    config = (common / "config").read_text()
    return refs, repo.git("stash", "list"), config, picture(common / "hooks")


def with_settings_from(original, repo):
    """Give another checkout the settings of `original`."""
    repo.write(".agentkit.toml", original.read(".agentkit.toml"))
    (opened(repo).common / "info/exclude").write_text("/.agentkit.toml\n")
    return repo


def filled_slot(repo):
    slot = Pool(opened(repo), WorktreeSettings()).claim("test")
    slot.reset(repo.git("rev-parse", "HEAD"))
    return slot


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        pytest.param((), "true", id="plain"),
        pytest.param((), LFS, marks=[slow, needs("git-lfs")], id="lfs"),
        pytest.param((), CRYPT, marks=[slow, needs("git-crypt")], id="git-crypt"),
        pytest.param((), "git sparse-checkout set in", marks=slow, id="sparse"),
        pytest.param((), "git sparse-checkout set --sparse-index in", marks=slow, id="index"),
        pytest.param((), CLONE.format("--depth=2"), marks=slow, id="shallow"),
        pytest.param((), CLONE.format("--filter=blob:none"), marks=slow, id="partial"),
        pytest.param(("--object-format=sha256",), "true", marks=slow, id="sha256"),
        pytest.param((), LINKED, marks=slow, id="linked"),
        pytest.param((), BARE, marks=slow, id="bare"),
        pytest.param((), SUBMODULE, marks=slow, id="submodule"),
    ],
)
def test_a_worker_uses_all_of_git_and_lands_cleanly(tmp_path, options, setting):
    repo = Repo(tmp_path.resolve()).init(*options).commit({"in/a": "a\n", "out/b": "b\n"})
    repo.plan(TASK).worker(USES_GIT).sh(setting)
    if repo.has("../clone"):
        repo = with_settings_from(repo, repo.at((repo.base / "clone").resolve()))
    repo.sh("""git config user.name Ada; git config user.email ada@example.invalid
        git config team.name shop; git remote add other ../other; git branch side; git tag -am 1 v1
        echo mine >> in/a; git stash -q""")
    before = users_git(repo)

    run = repo.agentkit("run", "T1", "--attempts", "1", "--check", "git describe && git tag v3")

    assert run.json["warnings"] == []
    assert repo.envelope(run.task("T1"), "result")["isolation"]["status"] == "clean"
    assert (repo.read("in/a"), repo.read("in/one")) == ("a\nmore\n", "one\n")
    assert repo.git("log", "-1", "--format=%an") == "Ada"
    assert (users_git(repo), repo.own_refs()) == (before, [])
    repo.sh("git fsck --no-dangling; git gc -q --prune=now; git status")


def test_the_users_config_applies_but_signing_is_off(repo):
    repo.write("../work.inc", "[team]\nsite = work\n").write("local.inc", "[team]\nroom = 7\n")
    repo.git("config", "--global", f"includeIf.gitdir:{repo.path}/.path", "~/../work.inc")
    repo.git("config", "include.path", "../local.inc")
    repo.git("config", 'odd.a "b\\.c', ' two\n\tlines # "\\ ')
    repo.sh("git config commit.gpgSign true; git config --global tag.gpgSign true")
    repo.sh("git update-ref refs/remotes/o/x HEAD; git remote add o .; git remote set-head o x")
    slot = repo.at(filled_slot(repo).path)

    for key in ("team.site", "team.room", 'odd.a "b\\.c'):
        assert slot.git("config", "-z", key) == repo.git("config", "-z", key)
    assert slot.git("symbolic-ref", "refs/remotes/o/HEAD") == "refs/remotes/o/x"
    slot.sh("git commit -q --allow-empty -m x; git tag -am x v1")


def test_a_reset_forgets_everything_but_keeps_the_writable_folders(repo):
    slot = filled_slot(repo)
    inodes = {path: path.stat().st_ino for path in slot.worktree.private_paths()}
    inside = repo.at(slot.path)
    inside.sh("git switch -qc mine; git config a.b c; echo x > README.md; git stash -q")

    slot.reset(repo.git("rev-parse", "HEAD"))

    assert inside.sh("git branch --list mine; git stash list; git config a.b || true") == ""
    assert {path: path.stat().st_ino for path in slot.worktree.private_paths()} == inodes
    assert len(inodes) == 2


def test_a_slot_is_an_ordinary_worktree_to_the_users_git(repo):
    slot = filled_slot(repo)
    repo.at(slot.path).sh("echo x > a; git add a; git commit -qm a; git rm -q a")

    repo.sh("git worktree prune; git gc -q --prune=now; git fsck")
    assert repo.at(slot.path).git("show", "HEAD:a") == "x"
    slot.release()
    repo.git("worktree", "remove", str(slot.path))


def test_the_repository_is_found_from_a_slot_and_from_a_worktree_added_there(repo):
    inside = repo.at(filled_slot(repo).path)
    inside.git("worktree", "add", "-q", str(repo.base / "added"))

    for place in (inside, repo.at(repo.base / "added")):
        found = opened(place)
        assert (found.common, found.checkout) == (repo.path / ".git", repo.path)


@slow
def test_a_worktree_added_inside_a_slot_is_not_taken_for_work_later(repo):
    repo.plan(TASK, "- [ ] T2 Two").worker("git worktree add -q more; touch $T")
    repo.agentkit("run", "T1")

    assert repo.agentkit("run", "T2").json["warnings"] == []


@slow
def test_a_slot_with_work_and_no_private_git_dir_is_saved_and_filled_again(repo):
    repo.plan(TASK).worker("""if [ -e a ]; then git rev-parse --git-dir > $NOTES/dir; touch b
        else touch a; note working; await never; fi""")
    repo.spawn("run", "T1")
    repo.await_note("working")
    repo.kill_everything()
    repo.write(f"{SLOT}/.git", f"gitdir: {repo.path}/.git/worktrees/1\n")
    repo.sh("rm -r .git/worktrees/1/private")
    repo.at(repo.path / SLOT).sh("touch c; git add c; git commit -qm c; touch d.log; git add -f .")

    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert repo.git("ls-files", "?", "*.log").split() == ["a", "b", "c", "d.log"]
    assert repo.noted("dir").endswith("/private\n")


@pytest.mark.sampled(9)
@pytest.mark.parametrize(
    "harm",
    [
        "rm -rf $D/*",
        "rm -rf $D",
        "rm -rf $D/objects",
        "echo junk > $D/HEAD",
        "echo junk > $D/index",
        "echo [junk > $D/config",
        "git config core.fsmonitor 'touch $NOTES/ran; false'",
        "rm .git",
        "echo junk > .git",
    ],
)
def test_a_worker_that_damages_its_git_dir_loses_no_file_and_can_use_git_next_turn(repo, harm):
    repo.plan(TASK).worker(f"""
        if [ -e a ]; then git add -A && git commit -qm both && touch c; exit; fi
        touch a; git add a; git commit -qm a; touch b
        report '{{"decision": "ask", "summary": "s", "questions": ["More?"]}}'
        D=$(git rev-parse --git-dir); {harm}; true""")
    before = users_git(repo)
    repo.agentkit("run", "T1", exits=1)
    assert repo.noted("ran") is None

    repo.agentkit("answer", "T1", "Yes")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert (repo.git("ls-files", "?").split(), users_git(repo)) == (["a", "b", "c"], before)
    repo.git("fsck")


@slow
@needs("git-lfs")
@pytest.mark.parametrize("storage", ["true", "git config lfs.storage $HOME/large"])
def test_lfs_files_of_other_commits_are_checked_out_without_a_server(repo, storage):
    repo.sh(f"{storage}; mkdir in; echo old > in/a; {LFS}; echo new > in/a; git commit -qam new")
    repo.plan(TASK).worker("""set -e; git lfs install --local
        git checkout -q HEAD~2 -- in/a; cp in/a in/b; git add in; git commit -qm b
        git lfs ls-files --all; git lfs prune""")
    before = users_git(repo)

    repo.agentkit("run", "T1", "--attempts", "1")

    assert (repo.read("in/b"), users_git(repo)) == ("old\n", before)
    repo.git("lfs", "fsck")


@slow
def test_a_worker_may_update_and_reinitialise_submodules(repo):
    repo.sh("""git config --global protocol.file.allow always; git clone -q . ../lib
        git submodule -q add "$PWD/../lib" lib; git commit -qm lib""")
    repo.plan(TASK, "- [ ] T2 Two").worker("""set -e; git submodule update --init --recursive
        git submodule deinit -f lib; git submodule update --init; git submodule sync
        test -z "$(git status --porcelain)"; cp lib/README.md $T""")
    before = users_git(repo)

    repo.agentkit("run", "--all", "-j", "1", "--attempts", "1", "--check", "git -C lib log")

    assert (repo.read("T2"), users_git(repo)) == ("A project.\n", before)


def test_what_a_worker_excludes_does_not_land_and_the_users_patterns_still_apply(repo):
    repo.sh("mkdir -p ~/.config/git; echo '*.mine' >~/.config/git/ignore")
    repo.plan("- [ ] T1 Greet").worker("""
        echo notes.md >>"$(git rev-parse --git-path info/exclude)"
        echo n >notes.md; echo m >a.mine; echo hi >hello.txt""")

    ran = repo.agentkit("run", "T1")

    assert [repo.has(name) for name in ("hello.txt", "notes.md", "a.mine")] == [True, False, False]
    assert [warning for warning in ran.json["warnings"] if "notes.md" in warning]
    assert "notes.md" not in repo.read(".git/info/exclude")
