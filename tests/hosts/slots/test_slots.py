"""Slots and snapshots: whatever a worker does there, its work is kept and the next starts clean."""

import os

import pytest

from tests.support.scripts import WRITE, for_tasks

TWO = ("- [ ] T1 One", "- [ ] T2 Two")
LOOK = "git status > $NOTES/status-$T; git status --porcelain --ignored > $NOTES/dirt-$T\n"


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    "script",
    [
        "echo new > a",
        "for n in 1 2 new; do echo $n > a; git add a; git commit -qm $n; done",
        "echo new > a; git commit -qam x; git rebase -x false HEAD~1; true",
        "git update-index --assume-unchanged a; echo new > a",
        "git update-index --skip-worktree a; echo new > a",
        'echo new > a; touch "$(git rev-parse --git-dir)/index.lock"',
        'echo new > a; echo junk > "$(git rev-parse --git-dir)/index"',
        "git switch -qc mine; echo new > a; git commit -qam x",
        "rm .git; echo new > a; git reset --hard; true",
    ],
)
def test_one_commit_lands_and_the_slot_is_clean_for_the_next_task(repo, script):
    repo.commit({"a": "old\n"}).plan(*TWO).worker(
        LOOK + f"[ $T = T1 ] || {{ cp a b; exit; }}\n{script}"
    )
    repo.write("README.md", "my edit")
    if "rm .git" in script:
        repo.unconfined()  # so that only agentkit keeps git away from the checkout

    run = repo.agentkit("run", "--all", "-j", "1", "--check", "grep new a")

    assert run.states == {"T1": "landed", "T2": "landed"}
    assert (repo.read("a"), repo.read("b"), repo.read("README.md")) == ("new\n", "new\n", "my edit")
    assert repo.git("rev-list", "--count", "main") == "5"
    assert (repo.noted("dirt-T2"), "rebase" in repo.noted("status-T2")) == (
        "!! .agentkit/out/\n",
        False,
    )


def test_a_colon_in_the_path_does_not_lead_git_from_a_slot_to_the_checkout(repo):
    stray = "rm .git; git reset --hard; true"
    repo = repo.at(repo.base / "a:b").init().plan(TWO[0]).worker(f"{WRITE}; {stray}")
    repo.unconfined().write("README.md", "my edit")

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert repo.read("README.md") == "my edit"
    repo.settings(run={"checks": ["rm .git; ! git rev-parse --show-toplevel > $NOTES/top"]})
    repo.agentkit("revert", "T1")
    assert repo.noted("top") == ""


def test_a_snapshot_has_every_kind_of_change(repo):
    files = {".gitignore": "*.log\n", "run.sh": "", "dir/x": "x", "file": "f", "old": "text\n"}
    repo.commit(files).plan(TWO[0])
    repo.worker(
        """chmod +x run.sh; mv old new; printf '\\0\\1' > bin; rm -r dir; ln -s new dir
        rm file; mkdir file; touch file/in ./-rf "$(printf 'odd\\377\\nname')"
        touch kept.log lost.log; git add -f kept.log
        mkdir nested; cd nested; git init -q; touch inside also.log"""
    )

    repo.agentkit("run", "T1")
    listing = repo.git("ls-tree", "-r", "--format=%(objectmode) %(path)", "main").splitlines()
    assert {line for line in listing if ".agentkit" not in line} == {
        *(f"100644 {name}" for name in ("-rf", ".gitignore", "PLAN.md", "README.md", "bin", "new")),
        *(
            f"100644 {name}"
            for name in ("file/in", "kept.log", "nested/inside", '"odd\\377\\nname"')
        ),
        *("100755 run.sh", "120000 dir"),
    }


def test_copy_keep_and_setup_supply_a_slot_and_none_of_it_lands(repo):
    repo.commit({".gitignore": ".env\n", "lock": "1"}).write(".env", "MODE=test\n")
    repo.plan(*TWO, "- [ ] T3 Three").worker(
        f"{WRITE}; : > .gitignore; git add -A; [ $T != T3 ] || echo 2 > lock"
    )
    setup = "echo ran >> $NOTES/setup; mkdir -p deps; cp lock deps/"
    repo.settings(
        worktree={"copy": [".env"], "keep": ["deps"], "setup": setup, "setup_inputs": ["lock"]}
    )

    (repo.agentkit("run", "--all", "-j", "1", "--check", "test -f .env && cmp lock deps/lock"))
    assert repo.noted("setup") == "ran\nran\n"
    assert not {".env", "deps/lock"} & set(
        repo.git("log", "--all", "--name-only", "--format=").split()
    )


def test_what_setup_leaves_outside_keep_is_no_ones_work(repo):
    repo.plan(*TWO).worker("[ $T = T2 ] || { echo x > x; echo mine > made/own; }")
    repo.settings(worktree={"setup": "mkdir -p made; touch made/tool made.txt"})

    run = repo.agentkit("run", "--all", "--check", "test -f made/tool", exits=1)

    assert (run.task("T1").state, run.task("T2").failure) == ("landed", "no-changes")
    assert (repo.has("made/own"), repo.has("made/tool"), repo.has("made.txt")) == (
        True,
        False,
        False,
    )


def test_a_failing_setup_stops_the_task_before_its_worker(repo):
    setup = "touch unkept; " + for_tasks("echo no registry; exit 7")
    repo.plan(TWO[0]).worker(WRITE).settings(worktree={"setup": setup})

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.failure, task.attempts, repo.noted("started")) == ("setup", 1, None)
    assert "no registry" in repo.plain("show", "T1").out


def test_workers_side_by_side_have_their_own_slots_and_ports(repo):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two")
    repo.worker(
        "echo $AGENTKIT_SLOT $AGENTKIT_PORT > $T.txt; note $T; await T1; await T2"
    ).agentkit("run", "--all")

    (slot, port), (other_slot, other_port) = (repo.read(f"T{n}.txt").split() for n in (1, 2))
    assert slot != other_slot
    assert abs(int(port) - int(other_port)) >= 10


@pytest.mark.exhaustive
def test_root_moves_the_slots(repo):
    repo.plan(TWO[0]).worker("pwd > where").settings(worktree={"root": "../slots"})

    repo.agentkit("run", "T1")
    assert repo.read("where").startswith(f"{repo.base}/slots/")


@pytest.mark.parametrize(
    "harm", ["rm .agentkit/dispatch-worktrees/1/.git", "git clean -xdffq -e .agentkit.toml"]
)
def test_held_work_lands_after_its_slot_is_harmed(repo, harm):
    repo.plan(TWO[0]).worker(WRITE).agentkit("run", "T1", "--no-land", "--check", "true")
    repo.write("README.md", "my edit").sh(harm)

    repo.agentkit("land", "T1")
    assert (repo.read("README.md"), repo.read("T1.txt")) == ("my edit", "T1\n")


@pytest.mark.exhaustive
@pytest.mark.parametrize("worktree", [{}, {"root": "../slots"}])
def test_a_copy_of_the_repository_leaves_the_original_alone(repo, worktree):
    repo.plan(*TWO).worker(WRITE).settings(worktree=worktree)
    repo.agentkit("run", "T1", "--no-land", "--check", "true")
    repo.sh("cp -a . ../copy")
    look = "find . ../slots/repo-* -type f 2>/dev/null | sort | xargs ls -l --full-time"
    before, copy = repo.sh(look), repo.at(repo.base / "copy")

    copy.agentkit("land", "T1")
    copy.agentkit("run", "T2")
    assert repo.sh(look) == before


@pytest.mark.exhaustive
def test_an_edit_in_an_idle_slot_is_saved_before_the_slot_is_reused(repo):
    repo.plan(*TWO).worker(WRITE).agentkit("run", "T1")
    repo.write(".agentkit/dispatch-worktrees/1/idea.txt", "mine")

    (warning,) = repo.agentkit("run", "T2").json["warnings"]

    assert repo.file_at(warning.split()[-1], "idea.txt") == "mine"
    assert not repo.has("idea.txt")


def test_a_submodule_is_filled_in_and_an_edit_inside_it_is_kept(repo):
    repo.sh("git clone -q . ../lib; git config --global protocol.file.allow always")
    repo.sh("git submodule -q add ../lib lib; git commit -qm lib")
    repo.plan(*TWO).worker(f"{WRITE}; [ $T = T1 ] || echo edit > lib/new")

    run = repo.agentkit("run", "--all", "--check", "test -f lib/README.md", exits=1)

    assert run.states == {"T1": "landed", "T2": "failed"}
    assert repo.file_at(run.task("T2").message.split()[-1], "new") == "edit"


@pytest.mark.skipif(os.geteuid() != 0, reason="mounts a small disk")
def test_a_full_disk_is_named_and_loses_nothing(repo):
    disk = repo.base / "disk"
    disk.mkdir()
    if repo.run("mount", "-t", "tmpfs", "-o", "size=8m", "none", str(disk)).code:
        pytest.skip("cannot mount")
    small = repo.at(disk).init().plan(TWO[0])
    small.user_settings(sandbox={"write": [str(repo.notes), f"{disk}/.git/spare"]})
    try:
        small.worker(
            f"{WRITE}; [ -e $NOTES/full ] || cat /dev/zero > {disk}/.git/spare/filler; note full"
        )
        full = small.plain("run", "T1", exits=1)
        small.sh("rm .git/spare/filler")

        assert "disk is full" in full.out + full.err, full
        assert small.agentkit("run", "T1").states == {"T1": "landed"}
    finally:
        repo.kill_everything()
        repo.run("umount", str(disk))
