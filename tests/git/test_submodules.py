"""Repositories within a slot: submodules are filled in, and no work done in one is dropped."""

import pytest

from agentkit.git.repository import Repository
from agentkit.git.slots import capture
from agentkit.git.slots.worktree import Worktree

COMMIT = "echo edit > new; git add new; git commit -qm new"


@pytest.fixture
def repo(repo):
    repo.sh(
        """git config --global protocol.file.allow always
        git config --global user.name Ada; git config --global user.email ada@example.invalid
        git clone -q . ../inner; git clone -q . ../lib
        (cd ../lib; git submodule -q add "$PWD/../inner" inner; git commit -qm inner)
        git submodule -q add ../lib lib; git commit -qm lib
        git submodule -q update --init --recursive"""
    )
    return repo


def filled_slot(repo):
    found = Repository.find(repo.path, repo.env)
    slot = Worktree(found, repo.base / "slot", repo.base / "1.index")
    slot.reset(repo.git("rev-parse", "HEAD"), ())
    return slot


def taken(slot):
    return capture.capture(slot, slot.head(), lambda path, tracked: False)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("script", "where"),
    [
        (f"cd lib; {COMMIT}; git tag v2", "lib"),
        (f"cd lib; git switch -qc side; {COMMIT}; git checkout -q -", "lib"),
        ("cd lib; echo edit > README.md; git stash -q", "lib"),
        ("rm lib/.git; echo edit > lib/new", "lib"),
        ("echo edit > lib/inner/new", "lib/inner"),
        ("git worktree add -q --detach more; echo edit > more/new", "more"),
    ],
)
def test_work_inside_is_saved_and_the_next_task_starts_without_it(repo, script, where):
    slot = filled_slot(repo)
    repo.at(slot.path).sh(script)

    assert taken(slot).submodules == (where,)
    assert repo.git("grep", "-h", "^edit$", capture.capture_folder(slot, where)) == "edit"
    slot.reset(slot.head(), ())
    assert taken(slot)[:4] == (repo.git("rev-parse", "HEAD^{tree}"), (), (), ())
    assert (slot.path / "lib/inner/README.md").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("cd lib; git pull -q origin main", "lib"),
        (
            f"git worktree add -qb side more; (cd more; {COMMIT}); git merge -q side",
            "new",
        ),
    ],
)
def test_a_published_commit_or_a_merged_worktree_is_no_stranded_work(repo, script, changed):
    repo.sh(f"echo mine >> README.md; git stash -q; cd ../lib; {COMMIT}")
    slot = filled_slot(repo)
    repo.at(slot.path).sh(script)

    found = capture.capture(slot, repo.git("rev-parse", "HEAD"), lambda path, tracked: False)

    assert found.submodules == ()
    assert repo.git("diff", "--name-only", "HEAD", found.tree) == changed


@pytest.mark.parametrize(
    ("state", "is_filled"),
    [
        pytest.param("rm -rf ../lib ../inner", True, marks=pytest.mark.exhaustive),
        (f"(cd lib; {COMMIT}); git commit -qam unpushed", True),
        pytest.param("git submodule -q deinit lib", True, marks=pytest.mark.exhaustive),
        ("git submodule -q deinit lib; rm -rf ../lib", False),
    ],
)
def test_filling_needs_no_more_than_the_user_has_and_leaves_their_config(repo, state, is_filled):
    repo.sh(state)
    config = repo.read(".git/config")

    slot = filled_slot(repo)

    assert (slot.path / "lib/inner/README.md").exists() == is_filled
    assert (repo.read(".git/config"), taken(slot).submodules) == (config, ())


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("check", "changed"),
    [
        ("echo edit >> lib/inner/README.md; touch lib/built", "lib/inner/README.md"),
        ("rm lib/README.md", "lib/README.md"),
        ("cd lib; echo edit >> README.md; git commit -qam edit", "lib/README.md"),
        ("touch lib/built lib/inner/built", None),
    ],
)
def test_a_check_may_add_files_to_a_submodule_but_change_none(repo, check, changed):
    repo.plan("- [ ] T1 One").worker("touch a")
    exits = 1 if changed else 0

    task = repo.agentkit("run", "T1", "--attempts", "1", "--check", check, exits=exits).task("T1")

    assert task.failure == (changed and "check")
    assert task.message.endswith(f"files: {changed}") if changed else task.state == "landed"


@pytest.mark.exhaustive
def test_an_edit_in_an_idle_slots_submodule_outlives_gc(repo):
    repo.plan("- [ ] T1 One").worker("touch a").agentkit("run", "T1")
    repo.write(".agentkit/dispatch-worktrees/1/lib/idea.txt", "mine")

    repo.agentkit("gc", "--older-than", "0s")

    (ref,) = repo.own_refs()
    assert repo.file_at(ref, "idea.txt") == "mine"
