"""A fast-forward of the user's checkout that fails, is killed, or meets the user's own git."""

import os
import signal

import pytest

from tests.support.plain_user import as_plain_user
from tests.support.repo import is_running, until
from tests.support.scripts import await_note

ONE = "- [ ] T1 One"
LAST_ARGUMENT = "for commit; do :; done"
EVERY_CHANGE = """echo more >> README.md; rm gone; mkdir -p new/deep; echo new > new/deep/file
rm -r folder file; echo now a file > folder; mkdir file; echo in > file/in
ln -sf file link; chmod +x tool; echo last > z.last"""


def files(repo):
    """Every name, mode and content in the checkout, and what is staged."""
    skip = "-name .git -prune -o -path ./.agentkit -prune -o"
    return repo.sh(
        f"find . {skip} -printf '%p %y %m %l\\n' -type f -exec cat {{}} ';' | sort;"
        "git ls-files -s; git status --porcelain -uall"
    )


def in_the_merge(repo, action):
    """Once, after the merge has written all other files, git runs this in place of z.last."""
    once = f'[ "$PWD" = "{repo.path}" ] && mkdir $NOTES/once 2>/dev/null'
    script = repo.notes / "smudge"
    script.write_text(f"if [ -e $NOTES/started ] && {once}; then {action}\nfi; cat")
    repo.write(".git/info/attributes", "z.last filter=last\n")
    for key, value in (("smudge", f". {script}"), ("clean", "cat"), ("required", "true")):
        repo.git("config", f"filter.last.{key}", value)


@pytest.mark.exhaustive
@pytest.mark.parametrize("change", ["echo new > src/x", "rm src/x", "mkdir src/a; touch src/a/b"])
def test_a_folder_that_is_not_writable_holds_the_task_and_is_named(repo, change):
    repo.commit({"src/x": "old\n"}).plan(ONE).worker(f"echo more >> README.md; {change}")
    user = as_plain_user(repo)
    user.sh("chmod a-w src")
    before = files(repo)

    task = user.agentkit("run", "--all", exits=1).task("T1")

    assert (task.state, task.reason, files(repo)) == ("held", "checkout-unwritable", before)
    assert f"no permission to write in {repo.path}/src;" in task.message
    user.sh("chmod u+w src")
    assert user.agentkit("run", "--all").states == {"T1": "landed"}
    assert (repo.noted("started"), repo.git("status", "--porcelain")) == ("T1\n", "")


@pytest.mark.exhaustive
def test_a_merge_that_fails_after_any_kind_of_change_leaves_the_checkout_as_it_was(repo):
    repo.sh("ln -s README.md link; git add link; git commit -qm link")
    repo.commit(dict.fromkeys(("gone", "folder/a", "file", "tool", "mine", "z/x"), "old\n"))
    repo.plan(ONE).worker(f"{EVERY_CHANGE}; rm -r z; echo x > zz")
    repo.sh("echo staged >> mine; git add mine; echo edited >> mine")
    in_the_merge(repo, "echo 'error: z.last: Permission denied' >&2; exit 1")
    before = files(repo)

    task = repo.agentkit("run", "--all", exits=1).task("T1")

    assert (task.reason, files(repo)) == ("checkout-unwritable", before)
    assert task.message.startswith("z.last: Permission denied")
    assert repo.agentkit("run", "--all").states == {"T1": "landed"}
    assert repo.git("status", "--porcelain") == "MM mine"


@pytest.mark.sampled(2)
@pytest.mark.parametrize("command", ["run --all", "resume"])
def test_after_a_crash_in_the_merge_its_tick_does_not_count_and_later_edits_stay(repo, command):
    repo.commit({"a": "1\n", "b": "1\n"}).plan(ONE).worker("seq 3 | tee a b c > z.last")
    in_the_merge(repo, ": > $NOTES/halfway; sleep 600")
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("halfway")
    repo.kill_everything()
    assert "[x] T1" in repo.read("PLAN.md")
    repo.write("a", "1\n2\n").write("b", "1\n2\n3\nmine\n")
    repo.sh("(echo; echo Mine.) >> PLAN.md")

    task = repo.agentkit(*command.split(), exits=1).task("T1")

    assert (task.state, task.reason) == ("held", "dirty-checkout")
    assert (repo.read("a"), repo.read("b")) == ("1\n2\n", "1\n2\n3\nmine\n")
    assert repo.git("status", "--porcelain", "-uall").split()[1::2] == ["PLAN.md", "a", "b"]
    assert repo.read("PLAN.md") == f"{ONE}\n\nMine.\n"


@pytest.mark.exhaustive
def test_a_file_of_the_users_that_looks_half_written_is_not_put_back(repo):
    repo.plan(ONE).worker("echo new | tee same empty > README.md")
    repo.write("same", "new\n").write("empty", "").write("README.md", "ne")
    before = files(repo)
    repo.once_at("--ff-only", "kill -9 $$")

    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "dirty-checkout"
    assert files(repo) == before


@pytest.mark.exhaustive
def test_a_file_in_the_way_is_not_taken_for_a_lock_by_its_name(repo):
    repo.plan(ONE).worker("echo theirs > uv.lock").write("uv.lock", "mine")

    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "dirty-checkout"


@pytest.mark.sampled(2)
@pytest.mark.parametrize("stays_full", [False, True])
def test_a_file_that_a_full_disk_cuts_off_is_put_back_and_lands_whole(repo, stays_full):
    disk = repo.base / "disk"
    disk.mkdir()
    if repo.run("mount", "-t", "tmpfs", "-o", "size=32m", "none", str(disk)).code:
        pytest.skip("cannot mount")
    leave = "head -c $(($(stat -f -c '%a * %S' .) - 3000000)) /dev/zero > .git/filler"
    try:
        small = repo.at(disk).init().commit({"big": "old\n"}).plan(ONE)
        small.worker("seq 1000000 > big").wrap_git(
            f'case "$*" in *--ff-only*) ! mkdir $NOTES/once 2>&- || {leave};; *checkout-index*) '
            "[ ! -e $NOTES/stays-full ] || cat /dev/zero >> .git/filler 2>&-;; esac"
        )
        if stays_full:
            small.note("stays-full")

        full = small.plain("run", "--all", exits=1)

        if stays_full:
            again = small.plain("run", "--all", exits=1)
            assert "disk is full" in again.err, again
        else:
            assert ("disk is full" in full.out, small.git("status", "--porcelain")) == (True, "")
        small.sh("rm -f .git/filler $NOTES/stays-full")
        assert small.agentkit("resume").states == {"T1": "landed"}
        assert (len(small.read("big").split()), small.git("status", "--porcelain")) == (10**6, "")
    finally:
        repo.kill_everything()
        repo.run("umount", "-l", str(disk))


def test_a_git_add_during_the_merge_is_refused_and_so_never_undone(repo):
    repo.plan(ONE).worker("echo x > x").write("mine", "mine\n")
    monitor = repo.notes / "monitor"  # git calls it after it has read the index
    monitor.write_text(
        '#!/bin/sh\n[ "$GIT_REFLOG_ACTION" = agentkit ] || exit 1\n'
        "ps -o args= -p $PPID | grep -q ff-only && mkdir $NOTES/once || exit 1\n"
        "env -u GIT_INDEX_FILE git add mine; echo $? > $NOTES/added; exit 1\n"
    )
    monitor.chmod(0o755)
    repo.git("config", "core.fsmonitor", str(monitor))

    repo.agentkit("run", "T1")
    outcome = (repo.noted("added"), repo.git("status", "--porcelain"))
    assert outcome == ("128\n", "?? mine")


@pytest.mark.exhaustive
def test_a_merge_that_outlives_its_supervisor_finishes_and_unlocks_the_index(repo):
    repo.plan(ONE).worker("echo last > z.last")
    in_the_merge(repo, f": > $NOTES/halfway; {await_note('go')}")
    supervisor = repo.agentkit("run", "--all", "--detach").json["supervisor_pid"]
    repo.await_note("halfway")

    repo.sh(f"kill -9 {supervisor}; : > $NOTES/go")

    until(lambda: not repo.has(".git/index.lock"))
    assert (repo.subjects(), repo.git("status", "--porcelain")) == (["T1: One"], "")


@pytest.mark.exhaustive
def test_the_signal_of_a_shutdown_leaves_no_lock(repo):
    repo.plan(ONE).worker("echo last > z.last")
    in_the_merge(repo, ": > $NOTES/halfway; sleep 600")
    supervisor = repo.agentkit("run", "--all", "--detach").json["supervisor_pid"]
    repo.await_note("halfway")
    shell = int(repo.read(".git/index.lock").split()[1])

    os.kill(supervisor, signal.SIGKILL)
    os.killpg(os.getpgid(shell), signal.SIGTERM)

    until(lambda: not is_running(shell))
    assert not repo.has(".git/index.lock")
    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.exhaustive
def test_after_a_crash_in_a_revert_an_edited_plan_gets_its_tick_back(repo):
    repo.commit({"z.last": "old\n"}).plan(ONE).worker("echo new | tee a > z.last")
    repo.agentkit("run", "T1")
    in_the_merge(repo, ": > $NOTES/halfway; sleep 600")
    reverting = repo.spawn("revert", "T1")
    repo.await_note("halfway")
    repo.kill_everything()
    repo.finish(reverting)
    assert repo.read("PLAN.md") == f"{ONE}\n"
    repo.sh("echo Mine. >> PLAN.md")

    repo.agentkit("run", "--all")

    assert (repo.read("PLAN.md"), repo.read("a")) == ("- [x] T1 One\nMine.\n", "new\n")


@pytest.mark.exhaustive
def test_the_index_catches_up_after_a_crash_just_after_the_branch_moved(repo):
    repo.commit({"gone": ""}).plan(ONE).worker("echo x > x; rm gone; echo more >> README.md")
    merge = 'cp .git/index .git/copy; GIT_INDEX_FILE=.git/copy "$GIT" merge --ff-only $commit'
    repo.once_at("--ff-only", f"{LAST_ARGUMENT}; {merge}; kill -9 $PPID $$")
    repo.agentkit("run", "T1", exits=1)

    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert repo.git("status", "--porcelain") == ""
