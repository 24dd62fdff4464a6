"""`agentkit verify`: is each landed commit still what was checked?"""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import api
from agentkit.core.secrets.masker import Masker
from agentkit.envelopes import bound
from agentkit.envelopes.canonical import canonical_json
from agentkit.envelopes.committed import read_envelopes
from tests.support.repo import Repo

FOLDER = ".agentkit/dispatch-envelopes"
NUMBERS = "".join(f"{number}\n" for number in range(1, 21))


def land(repo, script, *tasks):
    repo.plan(*(f"- [ ] {task}" for task in tasks)).worker(script)
    repo.git("branch", "start")
    result = repo.agentkit("run", "--all", "--jobs", "1")
    assert set(result.states.values()) == {"landed"}, result.out
    return repo


@pytest.fixture(scope="module")
def two_tasks(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("landed").resolve()).init()
    repo.commit({"numbers.txt": NUMBERS, "old.txt": NUMBERS[::-1]})
    script = """case $T in
        T1) echo 21 >>numbers.txt; echo x >scratch.txt; mv old.txt new.txt;;
        T2) echo two >two.txt; rm scratch.txt;;
    esac"""
    yield land(repo, script, "T1 Count", "T2 Second")
    repo.kill_everything()


@pytest.fixture
def clone(two_tasks, tmp_path):
    """A fresh clone, where `start` is followed by T1 and T2."""
    repo = two_tasks.clone_into(tmp_path.resolve())
    repo.git("branch", "start", "origin/start")
    return repo


def verdicts(repo, *revisions):
    return api.verify(repo.project(), revisions).commits


def ratings(repo, *revisions):
    return [(verdict.task, verdict.rating) for verdict in verdicts(repo, *revisions)]


def alteration(repo):
    newest = verdicts(repo)[0]
    assert (newest.commit, newest.rating) == (repo.git("rev-parse", "HEAD"), "altered")
    return "\n".join(newest.differences)


def newest_file(repo, part):
    names = repo.git("show", "--format=", "--name-only", "--", FOLDER).split()
    return repo.path / next(name for name in names if name.endswith(f".{part}.json"))


def amend(repo, script=":"):
    repo.sh(f"{script}\ngit add -A; git commit -q --amend --no-edit")


def test_fresh_clone_is_exact_and_nothing_is_written(clone):
    def files():
        return {path: path.stat().st_mtime_ns for path in clone.path.rglob("*")}

    before = files()
    result = clone.agentkit("verify", "--strict")

    assert result.json["ok"] is True
    assert [(c["task"], c["rating"]) for c in result.json["commits"]] == [
        ("T2", "exact"),
        ("T1", "exact"),
    ]
    assert files() == before


@pytest.mark.parametrize("move", ["git rebase -q other main", "git cherry-pick start..main"])
def test_moved_commits_are_rebased_only_where_their_files_differ(clone, move):
    clone.git("checkout", "-qb", "other", "start")
    clone.commit({"numbers.txt": "0\n" + NUMBERS}).sh(move)

    assert ratings(clone) == [("T2", "exact"), ("T1", "rebased")]
    clone.plain("verify")
    clone.plain("verify", "--strict", exits=1)


def test_lines_of_several_doubtful_commits_are_kept_apart(clone):
    amend(clone, "echo three >two.txt")
    clone.git("checkout", "-qb", "other", "start")
    clone.commit({"numbers.txt": "0\n" + NUMBERS}).git("cherry-pick", "start..main")

    assert ratings(clone) == [("T2", "altered"), ("T1", "rebased")]


@pytest.mark.parametrize("message", ["--no-edit", "-m Feature"])
def test_squash_compares_paths_though_one_task_undid_anothers(clone, message):
    clone.sh(f"git checkout -q start; git merge -q --squash main; git commit -q {message}")
    assert [verdict.rating for verdict in verdicts(clone)] == ["squashed"]

    amend(clone, "echo x >extra.txt; rm two.txt")
    assert "no result lists: extra.txt" in alteration(clone)
    assert "does not change: two.txt" in alteration(clone)


def test_squash_of_one_task_is_exact(clone):
    clone.sh("git checkout -q start; git merge -q --squash main~; git commit -q --no-edit")
    assert ratings(clone) == [("T1", "exact")]


def test_squash_of_a_task_and_its_revert_misses_no_envelope(clone):
    clone.git("revert", "--no-edit", "HEAD")
    clone.sh("git checkout -q start; git merge -q --squash main; git commit -q --no-edit")
    assert ratings(clone) == [("T1", "exact")]


def test_merge_is_no_alarm_until_it_edits_an_envelope(clone):
    envelope = newest_file(clone, "result")
    clone.git("checkout", "-q", "start")
    clone.commit({"mine.txt": "x\n"}).git("merge", "main", "-m", "Merge\n\nAgentkit-Task: T2")
    assert ratings(clone) == [("T2", "exact"), ("T1", "exact")]

    amend(clone, f"sed -i.bak s/success/failure/ {envelope}; rm {envelope}.bak")
    assert envelope.name in alteration(clone)


@pytest.mark.parametrize("revert", ["git revert --no-edit HEAD", "agentkit revert T2"])
def test_revert_is_no_alteration_and_its_revert_verifies(clone, revert):
    clone.sh(revert)
    assert ratings(clone, "HEAD~..") == []

    clone.git("revert", "--no-edit", "HEAD")
    assert ratings(clone, "HEAD~..") == [("T2", "exact")]


@pytest.mark.parametrize(
    ("script", "difference"),
    [
        ("echo 'two ' >two.txt", "differs from what was checked, in one or more of: scratch"),
        ("echo x >extra.txt", "no result lists: extra.txt"),
        (f"echo x >{FOLDER}/hidden.sh", f"no result lists: {FOLDER}/hidden.sh"),
        ("rm two.txt", "does not change: two.txt"),
        ("rm $D.handoff.json", "handoff.json is missing"),
        ("rm $D.result.json", "result.json is missing"),
        ("rm $D.*", "envelopes for the trailer `Agentkit-Task: T2` are missing"),
        ("echo >>$D.handoff.json", "handoff.json is not canonical"),
        ("echo '<<<' >$D.result.json", "result.json cannot be read"),
        ("printf [] >$D.result.json", "result.json cannot be read"),
        ("printf [] >$D.changes.json", "no envelope points to the sidecar"),
        ("git commit --amend -m x -m 'Agentkit-Task: T9'", "`Agentkit-Task: T9` disagrees"),
        ("git commit --amend -m x -m 'Agentkit-Dispatch: d-1'", "d-1` disagrees"),
    ],
)
def test_amended_commit_is_altered(clone, script, difference):
    stem = str(newest_file(clone, "result")).removesuffix(".result.json")
    amend(clone, f"D={stem}; {script}")
    assert difference in alteration(clone)


def test_result_without_its_digests_is_altered(clone):
    file = newest_file(clone, "result")
    document = json.loads(file.read_bytes())
    del document["agentkit"]
    file.write_bytes(canonical_json(document))
    amend(clone)
    assert "has no digests" in alteration(clone)


def test_later_edit_of_an_envelope_exits_1_and_names_it(clone):
    envelope = newest_file(clone, "handoff")
    clone.sh(f"echo >>{envelope}; git commit -qam Format")

    result = clone.plain("verify", exits=1)

    assert f"altered    Format\n    the commit changes {envelope.name}" in result.out
    assert result.out.endswith("3 commits: 2 exact, 1 altered\n")


def test_plan_and_message_are_outside_the_digests(clone):
    amend(clone, "echo '- [ ] T3 More' >>PLAN.md; git commit -q --amend -m Reworded")
    assert ratings(clone)[0] == ("T2", "exact")


@pytest.mark.parametrize(
    "script",
    [
        "chmod +x numbers.txt",
        "{ echo 21; seq 20; } >numbers.txt",
        "{ seq 20; printf 21; } >numbers.txt",
    ],
    ids=["mode", "moved line", "final newline"],
)
def test_same_lines_on_the_same_parent_are_no_rebase(clone, script):
    clone.git("reset", "-q", "--hard", "HEAD~")
    amend(clone, script)
    assert "numbers.txt" in alteration(clone)


def test_commit_without_a_parent_is_unchecked(clone, two_tasks):
    shallow = clone.at(clone.base / "shallow")
    shallow.git("clone", "-q", "--depth=2", f"file://{two_tasks.path}", ".")
    clone.sh("git checkout -q --orphan flat; git commit -qm Flat")

    assert ratings(shallow) == [("T2", "exact"), ("T1", "unchecked")]
    assert "--unshallow" in verdicts(shallow)[1].note
    assert "the first commit" in verdicts(clone)[0].note
    shallow.plain("verify")
    shallow.plain("verify", "--strict", exits=1)


def test_settings_for_log_and_diff_change_nothing(clone):
    for setting in ("diff.noprefix true", "log.showSignature true", "color.ui always"):
        clone.git("config", *setting.split())
    clone.git("checkout", "-qb", "other", "start")
    clone.commit({"numbers.txt": "0\n" + NUMBERS}).git("cherry-pick", "main~")
    assert ratings(clone.at(clone.path / ".agentkit")) == [("T1", "rebased")]


@pytest.mark.parametrize("revision", ["--output=x", "--all", "--", "nowhere", "a..b", "", "f" * 40])
def test_revisions_are_never_options(clone, revision):
    with pytest.raises(api.UsageError) as caught:
        verdicts(clone, revision)
    assert caught.value.code == "unknown-revision"
    assert not clone.has("x")


def test_repository_without_commits_passes(tmp_path):
    repo = Repo(tmp_path)
    repo.git("init", "-q")
    assert repo.agentkit("verify").json == {"ok": True, "commits": []}


def test_sha256_with_masked_odd_and_overflowing_paths(tmp_path):
    repo = Repo(tmp_path.resolve()).init("--object-format=sha256")
    script = """mkdir many; for n in $(seq 500); do echo $n >many/a-rather-long-file-name-$n; done
        echo a >"$(printf 'caf\\351')" || :; echo b >'say "hi"'; echo c >"$(printf 'a\\nb')"
        echo d >'password=hunter22'"""
    land(repo, script, "T1 Many")
    sidecar = newest_file(repo, "changes")
    assert "hunter2" not in sidecar.read_text()
    assert ratings(repo) == [("T1", "exact")]

    amend(repo, "chmod +x many/*-1")
    assert "a file mode differs" in alteration(repo)
    sidecar.write_bytes(canonical_json(json.loads(sidecar.read_bytes())[1:]))
    amend(repo)
    assert f"{sidecar.name} is not a list of" in alteration(repo)
    amend(repo, f"rm {sidecar}")
    assert f"the sidecar {sidecar.name} is missing" in alteration(repo)


def test_doflows_envelopes_are_unchecked(repo):
    documents = {"handoff": {"task": {"id": "A.1"}}, "result": {"task": "A.1", "changes": None}}
    for kind, keys in documents.items():
        document = {"schema": f"doflow-{kind}-v1", "dispatchId": "d-1", **keys}
        files = bound.render(kind, document, Masker())
        repo.commit({f"{FOLDER}/{name}": data.decode() for name, data in files.items()})
    assert ratings(repo) == [("A.1", "unchecked")] * 2


_JSON = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("a\uffff\U00010000\x7f"), inner),
    max_leaves=6,
)


@settings(derandomize=True, database=None, deadline=None)
@given(_JSON)
def test_the_fast_reader_agrees_on_what_is_canonical(value):
    document = {"schema": "doflow-result-v1", "dispatchId": "d-1", "other": value}
    pythons = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    for data in (canonical_json(document), pythons.encode()):
        assert bool(read_envelopes("d-1", {"result": data}).problems) == (
            data != canonical_json(document)
        )
