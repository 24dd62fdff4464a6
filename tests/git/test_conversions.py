"""A file that nobody touched is no change, even where git's conversions do not round-trip."""

import pytest

from agentkit.core.settings import WorktreeSettings
from agentkit.git import diffs, trees
from agentkit.git.checkout import checkout_files
from agentkit.git.repository import Repository
from agentkit.hosts.slots.pool import Pool
from tests.support.repo import needs

slow = pytest.mark.exhaustive
CRLF = r"one\r\ntwo\r\n"
FILTER = "git config filter.odd.clean '{}'; git config filter.odd.smudge '{}'"
TOUCH = "touch -t 203701010000 old.txt"
"""A time in the future also keeps git from ever trusting the file's entry in the index."""


def with_old_file(repo, content=CRLF, attributes="text eol=lf", setting="true"):
    """Commit old.txt as it is, and only then the rule that it does not follow."""
    repo.sh(f"printf '{content}' > old.txt; git add old.txt; git commit -qm old")
    repo.write(".gitattributes", f"*.txt {attributes}\n")
    repo.sh(f"git add .gitattributes; git commit -qm rule; {setting}; {TOUCH}")
    return repo


def slot_of(repo):
    found = Repository.find(repo.path, repo.env)
    slot = Pool(found, WorktreeSettings(root="../slots")).claim("test")
    slot.reset(found.commit("HEAD"))
    return slot, repo.at(slot.path)


def changed(slot):
    return [change.path for change in diffs.changes(slot.repo, "main", slot.capture().tree)]


@pytest.mark.parametrize(
    ("content", "attributes", "setting"),
    [
        (CRLF, "text eol=lf", "true"),
        (r"one\r\ntwo\n", "text eol=crlf", "true"),
        (CRLF, "text", "git config core.autocrlf true"),
        pytest.param(CRLF, "text=auto", "git config core.autocrlf input", marks=slow),
        ("$Id: stale $", "ident", "true"),
        pytest.param(r"\377\376a\0", "working-tree-encoding=UTF-16", "true", id="utf-16"),
        pytest.param("a", "filter=lfs", "git lfs install", marks=needs("git-lfs")),
        ("a", "filter=odd", FILTER.format("cat; echo $$", "head -c1")),
        ("a", "filter=odd", FILTER.format("cat", "tr a b")),
    ],
)
def test_only_a_real_edit_is_a_change(repo, content, attributes, setting):
    slot, inside = slot_of(with_old_file(repo, content, attributes, setting))
    tree = trees.tree_of(slot.repo, "main")

    for script in ("true", TOUCH, "git add -A; git commit -qam all"):
        inside.run("sh", "-c", script)
        assert slot.capture()[:4] == (tree, (), (), ())
    assert (slot.salvage(), checkout_files.files_tree(slot.repo)) == (None, tree)
    inside.sh("printf xy >> old.txt")
    assert changed(slot) == ["old.txt"]


def test_correcting_the_line_endings_is_a_change(repo):
    slot, inside = slot_of(with_old_file(repo))

    inside.write("old.txt", "one\ntwo\n")

    assert changed(slot) == ["old.txt"]


def test_a_change_of_attributes_changes_no_other_file_now_or_in_the_next_task(repo):
    slot, inside = slot_of(with_old_file(repo, r"one\n", "text eol=crlf"))

    inside.sh(f": > .gitattributes; {TOUCH}")
    assert changed(slot) == [".gitattributes"]

    slot, inside = slot_of(repo)
    slot.reset(repo.commit({".gitattributes": ""}).git("rev-parse", "HEAD"))
    assert (slot.path / "old.txt").read_bytes() == b"one\n"


def test_a_new_file_follows_attributes_that_come_after_a_snapshot(repo):
    slot, inside = slot_of(repo)
    inside.sh(f"printf '{CRLF}' > new.txt")
    slot.mark_saved(slot.capture().tree)

    inside.write(".gitattributes", "*.txt text\n")

    assert trees.read_file(slot.repo, slot.capture().tree, "new.txt").content == b"one\ntwo\n"


def test_an_idle_worker_fails_and_an_edit_lands_in_the_checkout(repo):
    with_old_file(repo).commit({"other": ""})
    repo.plan("- [ ] T1 [P] Nothing", "- [ ] T2 [P] Other", "- [ ] T3 [P] Edit").worker(f"""
        {TOUCH}; git add -A
        case $T in T2) echo x > other ;; T3) echo three >> old.txt ;; esac""")

    run = repo.agentkit("run", "--all", "--attempts=1", "--check", TOUCH, exits=1)

    assert (run.task("T1").failure, run.json["warnings"]) == ("no-changes", [])
    assert [c["path"] for c in repo.envelope(run.task("T2"), "result")["changes"]] == ["other"]
    assert (repo.path / "old.txt").read_bytes() == b"one\ntwo\nthree\n"


@slow
def test_a_real_edit_of_the_users_still_holds_the_task_and_all_files_stay(repo):
    with_old_file(repo).plan("- [ ] T1 One").worker("echo x | tee old.txt > README.md")
    repo.write("README.md", "mine")

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.reason, "old.txt" in task.message) == ("dirty-checkout", False)
    assert (repo.path / "old.txt").read_bytes() == b"one\r\ntwo\r\n"
    assert repo.read("README.md") == "mine"


@slow
def test_a_plan_with_crlf_is_ticked_in_the_commit(repo):
    repo.plan("- [ ] T1 One\r", "- [ ] T2 Two\r").commit({".gitattributes": "* text eol=lf\n"})
    repo.worker("touch $T PLAN.md").sh("touch -t 203701010000 PLAN.md")

    run = repo.agentkit("run", "--all")

    assert run.json["warnings"] == []
    assert repo.file_at("main", "PLAN.md").count("[x]") == 2


@slow
def test_neither_a_reviewer_nor_a_direct_worker_seems_to_have_written(repo):
    with_old_file(repo).plan("- [ ] T1 One")
    repo.worker(f"""{TOUCH}; echo '{{"verdict": "approve", "summary": "Fine."}}'""")

    assert repo.agentkit("run", "T1", "--mode", "review").task("T1").state == "done"
    repo.unconfined().worker(f"{TOUCH}; git add -A")
    assert (
        repo.agentkit("run", "T1", "--mode", "direct", exits=1).task("T1").failure == "no-changes"
    )


@slow
def test_such_a_file_in_a_submodule_is_no_work(repo):
    with_old_file(repo.at(repo.base / "lib").init())
    repo.sh("git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib")
    repo.plan("- [ ] T1 One").worker(f"touch new; cd lib; {TOUCH}")

    repo.agentkit("run", "T1", "--check", f"cd lib; {TOUCH}")
