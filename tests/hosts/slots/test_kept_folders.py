"""What is installed under `keep` serves a check only as `copy` and `setup` left it."""

import json
import os

import pytest

from agentkit.core import kept
from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import WorktreeSettings
from agentkit.hosts.shell import Shell
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.stopping import StopSignal
from tests.support.cluster import cluster as cluster

exhaustive = pytest.mark.exhaustive
TWO = ("- [ ] T1 One", "- [ ] T2 Two")
INSTALL = """
echo ran >>$NOTES/setup; mkdir -p deps/bin deps/lru-cache target
for name in $(cat wanted); do echo real >deps/$name; done
echo real >deps/lru-cache/index.js; ln -sf ../runner deps/bin/run; echo built >>target/lib
"""
"""Like a real installer, it leaves extra files in place."""
WORKTREE = {"keep": ("deps", "target"), "setup": INSTALL, "setup_inputs": ("wanted",)}
FILES = {".gitignore": "deps\ntarget\n", "wanted": "runner\n"}
SAME_SIZE_EDIT = "cp -p deps/runner was; echo fake >deps/runner; touch -r was deps/runner; rm was"


class Bench:
    """One slot, which is reset and set up as the pipeline does it."""

    def __init__(self, repo, **settings):
        self.repo = repo
        self.tip = repo.commit(FILES).git("rev-parse", "HEAD")
        self.pool = Pool(repo.project().repo, WorktreeSettings(**WORKTREE | settings))
        self.slot = self.pool.claim("d1")
        self.fill()

    def fill(self, commit=None):
        self.slot = slot = self.pool.claim("d1")  # as a new supervisor would load it
        undone = slot.reset(commit or self.tip)
        logs = self.repo.base / "logs"
        logs.mkdir(exist_ok=True)
        ran = slot.set_up(Shell(logs, slot.path, self.repo.env, 60, Masker(), StopSignal(), None))
        assert ran is None or ran.code == 0, ran
        return undone

    def sh(self, script):
        self.repo.sh(f"cd '{self.slot.path}'; {script}")

    def has(self, path):
        return os.path.lexists(self.slot.path / path)

    def commit(self, files, on=None):
        """Return a new commit on top of `on`, or of the first one."""
        self.repo.git("checkout", "-q", "--detach", on or self.tip)
        return self.repo.commit(files).git("rev-parse", "HEAD")

    @property
    def setups(self):
        return (self.repo.noted("setup") or "").count("ran")

    def listing(self):
        paths = (self.slot.path / "deps").rglob("*")
        return {
            path: (path.lstat().st_mode, path.resolve(), path.is_file() and path.read_text())
            for path in paths
        }


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "change",
    [
        SAME_SIZE_EDIT,
        "echo x >deps/left-pad",
        "mkdir -p deps/namespace/__pycache__",
        "echo x >deps/.hidden.pth",
        "echo fake >deps/lru-cache/index.js",
        "rm deps/runner",
        "rm -r deps",
        "ln -sf ../rennur deps/bin/run",
        "chmod +x deps/runner",
        "chmod 000 deps/bin",
        "rm deps/runner; mkfifo deps/runner",
        "mv deps target/moved; ln -s target/moved deps; echo x >deps/left-pad",
        "echo x >deps/$(printf '\\377')",
    ],
)
def test_a_change_to_what_setup_built_is_undone_and_the_build_folder_stays(repo, change):
    bench = Bench(repo)
    built = bench.listing()
    bench.sh(f"{change}; echo x >target/object")

    assert bench.fill()
    assert bench.listing() == built
    assert bench.has("target/object")
    assert bench.fill() == []


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "change",
    [
        "for name in __pycache__ .cache .vite .vite-temp .vitest .tmp .pytest_cache; do "
        "mkdir deps/$name deps/bin/$name; echo x >deps/$name/x; done; : >deps/a.pyc",
        "echo real >deps/runner; chmod u+r deps/runner; ln -sf ../runner deps/bin/run",
        "ln deps/runner $NOTES/link",
        "echo x >target/lib; mkdir target/debug",
    ],
    ids=["caches", "rewritten", "linked", "built"],
)
def test_what_running_tools_write_is_no_change(repo, change):
    bench = Bench(repo)
    bench.sh(change)
    before = bench.listing()

    assert (bench.fill(), bench.fill(), bench.setups) == ([], [], 1)
    assert bench.listing() == before


@exhaustive
def test_an_unknown_hidden_cache_is_deleted_without_a_new_setup(repo):
    bench = Bench(repo)
    bench.sh("mkdir deps/.new-tool; : >deps/.new-tool/x")

    assert (bench.fill(), bench.has("deps/.new-tool"), bench.setups) == (
        ["deps/.new-tool"],
        False,
        1,
    )


@exhaustive
def test_a_launcher_counts_as_changed_only_if_it_starts_another_program(repo):
    write = """echo 'exec node "$basedir/../{}"' >deps/.bin/run"""
    bench = Bench(repo, setup=f"{INSTALL} mkdir deps/.bin; {write.format('runner')}")

    bench.sh(write.format("bin/run"))
    assert bench.fill() == []
    bench.sh(write.format("lru-cache/index.js"))
    assert bench.fill() == ["deps/.bin/run"]


@exhaustive
def test_a_build_folder_that_setup_made_comes_back(repo):
    bench = Bench(repo)
    bench.sh("rm -r target")

    assert (bench.fill(), bench.has("target/lib")) == (["target"], True)


@exhaustive
def test_an_edit_in_place_does_not_reach_a_hard_linked_store(repo):
    repo.sh("echo real >$NOTES/store")
    bench = Bench(repo, setup="mkdir deps; ln $NOTES/store deps/runner")
    bench.sh("ln -f $NOTES/store deps/runner")  # an install that changes nothing
    assert bench.fill() == []

    for _ in range(2):
        bench.sh(SAME_SIZE_EDIT)
        assert bench.fill() == ["deps/runner"]

    assert repo.noted("store") == (bench.slot.path / "deps/runner").read_text() == "real\n"


@pytest.mark.sampled(1)
@pytest.mark.parametrize("inputs", [("wanted",), ()], ids=["inputs", "no-inputs"])
def test_a_dependency_of_work_that_did_not_land_serves_no_other_tree(repo, inputs):
    bench = Bench(repo, setup_inputs=inputs)
    bench.sh("echo real >deps/left-pad")
    bench.fill(bench.commit({"wanted": "runner left-pad"}))
    assert bench.has("deps/left-pad")

    bench.fill(bench.commit({"other.txt": "x"}))

    assert (bench.has("deps/left-pad"), bench.has("deps/runner")) == (False, True)


@exhaustive
def test_a_setup_for_work_that_landed_serves_later_commits(repo):
    bench = Bench(repo, setup_inputs=())
    bench.sh("echo real >deps/left-pad")
    work = {"wanted": "runner left-pad", "code.txt": "1"}
    bench.fill(bench.commit(work))
    landed = bench.commit({**work, "envelope.json": "{}"})

    bench.fill(landed)
    bench.fill(bench.commit({"code.txt": "2"}, on=landed))

    assert (bench.has("deps/left-pad"), bench.setups) == (True, 2)


@exhaustive
def test_with_no_inputs_a_changed_manifest_is_set_up_again(repo):
    bench = Bench(repo, setup_inputs=())

    bench.fill(bench.commit({"requirements.txt": "", "wanted": ""}))

    assert not bench.has("deps/runner")


@exhaustive
def test_the_first_dependency_of_a_project_is_installed(repo):
    bench = Bench(repo, setup="[ ! -e more ] || { mkdir deps; cp more deps; }", setup_inputs=())
    bench.sh("mkdir deps; : >deps/more")

    bench.fill(bench.commit({"more": "x"}))

    assert bench.has("deps/more")


@exhaustive
def test_with_no_setup_only_installed_packages_go(repo):
    repo.write("deps/copied", "mine").commit({"vendor/tracked": "x", ".gitignore": "deps\n"})
    stay = ("build/a.o", ".next/a", "app/.gradle/a", "tmp/cache/a", "own/CACHEDIR.TAG")
    stay += ("unknown/a",)
    go = ("deps/a", "vendor/a", "web/node_modules/a", ".yarn/cache/a", "build/venv/pyvenv.cfg")
    go += (".venv/CACHEDIR.TAG", "out/a.dist-info/METADATA")
    keep = ("build", ".next", "*/.gradle", "tmp/cache", "own", "deps", "vendor/", ".yarn/cache")
    keep += ("**/node_modules", ".venv", "out", "unknown")
    bench = Bench(repo, setup=None, copy=("deps",), keep=keep)
    bench.sh(f"for f in {' '.join(stay + go)}; do mkdir -p $(dirname $f); : >$f; done")
    bench.sh("echo edit >deps/copied")

    bench.fill()

    assert tuple(filter(bench.has, stay + go)) == stay
    assert (bench.slot.path / "deps/copied").read_text() == "mine"
    assert bench.has("vendor/tracked")
    repo.write("deps/later", "mine")
    assert (bench.fill(), bench.fill(), bench.has("deps/later")) == ([], [], True)


@exhaustive
@pytest.mark.parametrize("inventory", [None, b"damaged"])
def test_a_slot_with_no_inventory_is_set_up_from_nothing(repo, inventory):
    bench = Bench(repo)
    bench.sh("echo x >deps/left-pad")
    file = repo.path / ".git/agentkit/slots/1.json"
    if inventory:
        file.with_suffix(".kept").write_bytes(inventory)
    else:  # as an earlier release left it
        file.with_suffix(".kept").unlink()
        record = json.loads(file.read_text())
        del record["setup_commit"]
        file.write_text(json.dumps(record))

    bench.fill()

    assert (bench.has("deps/left-pad"), bench.has("deps/runner")) == (False, True)


@exhaustive
def test_a_kept_path_that_setup_left_empty_is_emptied_again(repo):
    bench = Bench(repo, keep=("deps", "target", "libs"))
    bench.sh("mkdir libs; : >libs/left-pad")

    assert (bench.fill(), bench.has("libs"), bench.setups) == (["libs"], False, 1)


@exhaustive
def test_what_a_failed_setup_installed_is_deleted(repo):
    bench = Bench(repo, setup=f"{INSTALL} [ ! -e deps/broken ]")
    with pytest.raises(AssertionError, match="exited with 1"):
        bench.fill(bench.commit({"wanted": "broken"}))

    bench.fill()

    assert not bench.has("deps/broken")


def test_packages_that_are_named_like_caches_are_not_skipped():
    assert not any(map(kept.is_written_by_tools, ("lru-cache", "cache", "tmp", ".bin", ".pnpm")))


def forgetful_worker(repo):
    """Its first attempt installs a package, and only its second declares it."""
    repo.commit(FILES).plan(TWO[0]).worker("""
        echo x >code.txt; echo real >deps/left-pad
        case $BRIEF in *"undone before the checks: deps/left-pad"*) echo left-pad >>wanted; esac
    """)
    lists = {"keep": ["deps", "target"], "setup": INSTALL, "setup_inputs": ["wanted"]}
    return repo.settings(worktree=lists, run={"checks": ["test -e deps/left-pad"]})


def test_an_undeclared_package_fails_the_check_and_the_worker_is_told_why(repo):
    task = forgetful_worker(repo).agentkit("run", "T1").task("T1")

    assert (task.state, task.attempts) == ("landed", 2)
    assert repo.read("wanted") == "runner\nleft-pad\n"


@exhaustive
def test_on_a_host_an_undeclared_package_fails_the_check_too(repo, cluster):
    forgetful_worker(repo)

    task = cluster.start("a").run("T1").task("T1")

    assert (task.state, task.attempts) == ("landed", 2)
    assert repo.read("wanted") == "runner\nleft-pad\n"


@exhaustive
def test_a_host_sets_a_slot_up_once_and_passes_no_package_to_the_next_task(repo, cluster):
    repo.commit(FILES).plan(*TWO, "- [ ] T3 Three", "- [ ] T4 Four").worker(
        "[ $T != T1 ] || { : >deps/left-pad; exit; }; [ ! -e deps/left-pad ] && echo $T >>code.txt"
    )
    repo.settings(worktree={"keep": ["deps", "target"], "setup": INSTALL})
    cluster.start("a")

    cluster.run("T1", "--attempts", "1", exits=1)
    ended = cluster.run("T2", "T3", "T4", "-j", "1", "--attempts", "1", "--check", "true")

    assert set(ended.states.values()) == {"landed"}
    assert repo.noted("setup") == "ran\nran\n"


@exhaustive
@pytest.mark.parametrize("ending", ["fails", "cancelled", "killed"])
def test_a_package_does_not_reach_the_next_task_in_the_slot(repo, ending):
    repo.commit(FILES).plan(*TWO).worker(f"""
        [ $T = T2 ] && {{ ls deps >seen.txt; echo $AGENTKIT_SLOT >>seen.txt; exit; }}
        : >deps/left-pad; note installed; [ {ending} = fails ] || await never; exit 1
    """)
    repo.settings(worktree={"keep": ["deps", "target"], "setup": INSTALL})
    running = repo.spawn("run", "T1", "--attempts", "1")
    repo.await_note("installed")
    if ending == "killed":
        repo.kill_everything()
    if ending != "fails":
        repo.agentkit("cancel", "T1")
    running.communicate()

    repo.agentkit("run", "T2")

    assert repo.read("seen.txt").split() == ["bin", "lru-cache", "runner", "1"]


@exhaustive
def test_a_revert_is_not_checked_with_a_package_that_was_left_in_the_slot(repo):
    repo.commit(FILES).plan(*TWO).worker("[ $T = T1 ] && : >own || { : >deps/left-pad; exit 1; }")
    checks = ["test -e own -o -e deps/left-pad"]
    repo.settings(worktree={"keep": ["deps", "target"], "setup": INSTALL}, run={"checks": checks})
    repo.agentkit("run", "T1")
    repo.agentkit("run", "T2", "--attempts", "1", exits=1)

    assert repo.agentkit("revert", "T1", exits=1).error.code == "check-failed"
