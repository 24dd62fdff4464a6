"""`agentkit why`: from a line of code to the task that wrote it."""

import json

import pytest

from agentkit import api
from agentkit.envelopes.canonical import canonical_json
from tests.support.repo import KEY, Repo


@pytest.fixture(scope="module")
def three_tasks(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("landed").resolve()).init()
    repo.commit({"src/x.py": "by_hand = 0\n"}, "Begin by hand")
    repo.plan("- [ ] T1 First", "- [ ] T2 Second", "- [ ] T3 Third").git("branch", "start")
    repo.worker(
        """if [ $T = T3 ]; then echo 3 >other.txt; else echo "from_$T = 1" >>src/x.py; fi
        report '{"decision": "done", "summary": "Wrote '$T'."}'"""
    )
    result = repo.agentkit("run", "--all", "--jobs", "1", "--check", "true", "--model", "small")
    assert set(result.states.values()) == {"landed"}, result.out
    yield repo
    repo.kill_everything()


@pytest.fixture
def clone(three_tasks, tmp_path):
    return three_tasks.clone_into(tmp_path.resolve())


def why(repo, place):
    return api.why(repo.project(), place)


def tasks(repo, place):
    return [origin.task for origin in why(repo, place).tasks]


def test_line_leads_to_its_task_in_a_fresh_clone(clone):
    commit = clone.git("rev-parse", "HEAD~2")
    dispatch = clone.git("log", "-1", "--format=%b", commit).split()[-1]

    assert clone.at(clone.path / "src").plain("why", "x.py:2").out.splitlines() == [
        "src/x.py:2",
        "",
        "task      T1 First",
        "plan      PLAN.md",
        "provider  script",
        "model     small",
        "checks    1 passed",
        "summary   Wrote T1.",
        f"commit    {commit[:12]} (`verify` rates it exact)",
        f"attempt   {dispatch}",
    ]
    assert not clone.has(".git/agentkit")


def test_persons_line_names_the_commit(clone):
    trace = clone.agentkit("why", "src/x.py:1").json
    assert (trace["tasks"], trace["subject"]) == ([], "Begin by hand")
    assert trace["commit"][:12] in clone.plain("why", "src/x.py:1").out
    assert "no task wrote" in trace["note"]


def test_uncommitted_lines_say_so_and_shift_the_others(clone):
    clone.write("src/x.py", "new = 1\n" + clone.read("src/x.py")).write("untracked.txt", "x\n")
    for place in ("src/x.py:1", "untracked.txt:1", "untracked.txt"):
        assert "not committed" in why(clone, place).note
    assert tasks(clone, "src/x.py:3") == ["T1"]


def test_file_and_folder_list_their_tasks_newest_first(clone):
    assert tasks(clone, "src/x.py") == tasks(clone, "src") == ["T2", "T1"]
    assert tasks(clone, ".") == ["T3", "T2", "T1"]
    assert tasks(clone, "README.md") == []


def test_renames_are_followed_and_copies_are_not(clone):
    clone.sh("""git mv src/x.py 'é "y":1'; git commit -qm Move; git mv é* z.py; git commit -qm Again
        cp z.py copy.py; git add copy.py; git commit -qm Copy""")
    assert (tasks(clone, "z.py:3"), tasks(clone, "z.py")) == (["T2"], ["T2", "T1"])
    assert tasks(clone, "copy.py") == []
    clone.git("checkout", "-q", "HEAD~2")
    assert tasks(clone, 'é "y":1') == ["T2", "T1"]


def test_squashed_commit_gives_the_results_that_list_the_path(clone):
    clone.sh("git checkout -q origin/start; git merge -q --squash main; git commit -qm All")
    assert tasks(clone, "other.txt:1") == ["T3"]
    assert sorted(tasks(clone, "src/x.py:2")) == ["T1", "T2"]


def test_file_amended_into_a_tasks_commit_is_not_the_tasks(clone):
    clone.sh("echo x >mine.txt; git add mine.txt; git commit -q --amend --no-edit")
    assert tasks(clone, "mine.txt:1") == []
    assert why(clone, "other.txt:1").tasks[0].rating == "altered"


def test_reverted_task_is_marked_and_listed_once(clone):
    clone.git("revert", "--no-edit", "HEAD")
    assert [origin.reverted for origin in why(clone, "other.txt").tasks] == [True]
    clone.git("revert", "--no-edit", "HEAD")
    assert [origin.reverted for origin in why(clone, "other.txt").tasks] == [False]


def test_shallow_clone_admits_that_a_line_may_be_older(clone, three_tasks):
    shallow = clone.at(clone.base / "shallow")
    shallow.git("clone", "-q", "--depth=1", f"file://{three_tasks.path}", ".")
    assert "--unshallow" in why(shallow, "src/x.py:1").note


def test_missing_list_of_ignored_commits_is_no_obstacle(clone):
    clone.git("config", "blame.ignoreRevsFile", ".git-blame-ignore-revs")
    assert tasks(clone, "src/x.py:2") == ["T1"]


def test_envelope_text_cannot_leak_or_forge_output(clone):
    names = clone.git("show", "--format=", "--name-only").split()
    file = clone.path / next(name for name in names if name.endswith(".result.json"))
    summary = f"\x1b]0;title\x07{KEY} \udce9\nchecks    forged"
    file.write_bytes(canonical_json(json.loads(file.read_bytes()) | {"summary": summary}))
    clone.git("commit", "-qa", "--amend", "--no-edit")

    text = clone.plain("why", "other.txt:1").out

    assert "forged" in text
    assert text.count("\nchecks") == 1
    assert "\x1b" not in text
    assert KEY not in text + clone.agentkit("why", "other.txt:1").out


@pytest.mark.parametrize(
    ("place", "code"),
    [
        ("nothing.py", "no-such-file"),
        ("nothing.py:1", "no-such-file"),
        ("src:1", "no-such-file"),
        ("--all", "no-such-file"),
        ("src/x.py:0", "no-such-line"),
        ("src/x.py:4", "no-such-line"),
        ("../elsewhere", "outside-repository"),
        ("", "usage"),
    ],
)
def test_bad_place_is_a_usage_error(clone, place, code):
    with pytest.raises(api.UsageError) as caught:
        why(clone, place)
    assert caught.value.code == code
