"""A run's plan on other lines of history: its own branch, the target, and the upstream."""

import pytest

from agentkit import api

WRITE = 'echo x >"$T.txt"'
SLOW = f"note running; await go; {WRITE}"
THREE = ("- [ ] T1 One", "- [ ] T2 Two", "- [ ] T3 Three")
TEAM = ("- [ ] M1 One", "- [ ] M2 Two", "- [ ] M3 Three — depends-on: M2")
slow = pytest.mark.exhaustive


def edit(script):
    return f"sed '{script}' PLAN.md >new; mv new PLAN.md; git commit -qam Edit"


def run_after(repo, script, *options, exits=0):
    """Start a run, and have the user do something while its supervisor is dead."""
    process = repo.worker(SLOW).spawn("run", "--all", *options)
    repo.await_note("running")
    repo.kill_everything()
    repo.finish(process)
    repo.sh(script)
    repo.note("go")
    return repo.agentkit("resume", exits=exits)


def started(repo):
    return list(dict.fromkeys(repo.noted("started").split()))


@slow
def test_committed_edits_count_after_a_switch_and_uncommitted_tasks_stay(repo):
    repo.plan(*THREE).git("branch", "other")
    lines = (THREE[0], "- [ ] T4 Four", "- [ ] T2 Two", "- [ ] T3 Three", "- [ ] T5 Five")
    repo.plan(*lines[:1], *lines[2:]).write("PLAN.md", "\n".join(lines).replace("Five", "New"))
    script = edit(r"s/\[ \] T2/[x] T2/; /T3/d")

    run = run_after(repo, f"git stash -q; {script}; git switch -q other")

    assert started(repo) == ["T1", "T4", "T5"]
    assert (run.task("T2").reason, run.task("T3").reason) == ("ticked", "removed")
    assert repo.subjects() == ["T1: One", "T4: Four", "T5: New"]


@slow
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("git switch -qc other", ["T1", "T2", "T3"]),
        (f"git add PLAN.md; git commit -qm Add; {edit('/T2/d')}; git switch -q old", ["T1", "T3"]),
    ],
)
def test_a_plan_that_was_not_committed_at_the_start(repo, script, expected):
    repo.write("PLAN.md", "\n".join(THREE) + "\n").git("branch", "old")

    run_after(repo, script)
    assert started(repo) == expected


@slow
def test_a_live_run_follows_its_branch_and_not_the_other_ones_plan(repo):
    repo.plan(*THREE).worker(SLOW).git("branch", "other")
    process = repo.spawn("run", "--all")
    repo.await_note("running")
    repo.sh(f"{edit('/T2/d')}; git switch -q other; {edit('/T3/d')}")
    repo.note("go")

    assert (repo.finish(process).code, started(repo)) == (0, ["T1", "T3"])


@slow
def test_a_tick_committed_on_the_target_counts(repo):
    tick = edit(r"s/\[ \] T2/[x] T2/")

    run_after(
        repo.plan(*THREE), f"git switch -q night; {tick}; git switch -q main", "--onto", "night"
    )

    assert started(repo) == ["T1", "T3"]


def preview(repo, **request):
    """The tasks that a run would start."""
    project = api.Project(repo.worker(WRITE).path, repo.env)
    found = api.preview(project, api.RunRequest(all=True, **request))
    stopped = {warning.split()[0] for warning in found.warnings if "already done on" in warning}
    return [name for name in found.order if name not in stopped]


def test_a_tick_on_the_target_counts_unless_the_task_was_reopened_since(repo):
    repo.plan("- [x] T1 One", *THREE[1:])
    repo.sh("git switch -qc night; " + edit(r"s/\[ \] T2/[x] T2/") + "; git switch -q main")

    assert preview(repo.plan(*THREE), onto="night") == ["T1", "T3"]


def fall_behind(repo, script):
    """Have the fetched upstream get ahead by what this script commits. No remote is reachable."""
    repo.sh(
        f"git branch start; {script}\n"
        "git remote add origin ../nowhere; git update-ref refs/remotes/origin/main HEAD\n"
        "git reset -q --hard start; git branch -qu origin/main"
    )


def test_a_task_that_the_upstream_has_done_waits_for_a_pull(repo):
    fall_behind(repo.plan(*TEAM).worker(WRITE), edit(r"s/\[ \] M2/[x] M2/"))

    run = repo.agentkit("run", "--all", exits=1)

    assert run.states == {"M1": "landed", "M2": "waiting", "M3": "waiting"}
    assert "already done on origin/main" in run.task("M2").message
    assert "git pull" in run.task("M2").message
    assert preview(repo, again=True) == ["M1", "M2", "M3"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (edit(r"s/\[ \] M1 One/[x] M1 One (#12)/"), ["M2", "M3"]),
        (edit(r"s/\[ \] M1 One/[x] M1 Something else/"), ["M1", "M2", "M3"]),
        (edit(r"s/\[ \] M1/[x] M1/") + "; git mv PLAN.md A.md; git commit -qm Move", ["M2", "M3"]),
        ("echo '<<<<<<< x' >>PLAN.md; git commit -qam Broken", ["M1", "M2", "M3"]),
    ],
)
def test_which_ticks_on_the_upstream_count(repo, script, expected):
    fall_behind(repo.plan(*TEAM), script)

    assert preview(repo) == preview(repo, onto="night") == expected


@slow
def test_an_envelope_on_the_upstream_counts_and_a_pull_settles_it(repo):
    repo.plan("### T1 One", "### T2 Two", "Depends on T1.").worker(WRITE)
    fall_behind(repo, "agentkit run T1; rm -r .git/agentkit $NOTES/started")

    repo.agentkit("run", "--all", exits=1)
    assert repo.noted("started") is None
    assert repo.agentkit("run", "T1", exits=1).states == {"T1": "waiting"}
    repo.git("merge", "-q", "origin/main")
    assert repo.agentkit("resume").states == {"T1": "done"}
    assert repo.agentkit("run", "--all").states == {"T1": "done", "T2": "landed"}


@slow
def test_a_fetch_during_the_run_counts(repo):
    fall_behind(repo.plan(*THREE), edit(r"s/\[ \] T2/[x] T2/") + "; git branch theirs")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")

    run_after(repo, "git update-ref refs/remotes/origin/main theirs", exits=1)

    assert started(repo) == ["T1", "T3"]
