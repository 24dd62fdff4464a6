"""Kinds: a template and a few defaults. Fan-out and orchestration."""

import pytest

from tests.support.repo import PROJECT
from tests.support.sandbox import succeeded, trying

KINDS = sorted(file.stem for file in (PROJECT / "templates/kinds").glob("*.md"))
OWN = ".agentkit/templates/kinds"


def brief(repo, *options):
    result = repo.agentkit("run", "--prompt", "Do it", "--dry-run", *options)
    return result.json["tasks"][0]["brief"]


def test_the_built_in_kinds():
    assert " ".join(KINDS) == (
        "bugfix code fan-out make-skill orchestrate orchestrated research spinoff "
        "technical-decision"
    )


@pytest.mark.exhaustive
def test_kind_guides_the_worker_also_through_a_template_with_no_place_for_it(repo):
    repo.worker(":")
    assert "How to do this kind of task" not in brief(repo)
    assert "First write a test that fails" in brief(repo, "--kind", "bugfix")

    repo.write(".agentkit/templates/brief.md", "{{task}}\n")
    assert brief(repo).strip() == "Do it"
    assert "First write a test that fails" in brief(repo, "--kind", "bugfix")


def test_research_must_give_a_document(repo):
    repo.worker('[ "$AGENTKIT_ATTEMPT" = 1 ] && echo x >notes.txt || echo x >answer.md')

    (task,) = repo.agentkit("run", "--prompt", "Why?", "--kind", "research").json["tasks"]

    assert (task["state"], task["attempts"]) == ("landed", 2)


@pytest.mark.exhaustive
def test_repository_adds_a_kind_and_flags_outrank_its_defaults(repo):
    repo.write(f"{OWN}/audit.md", '+++\nmode = "review"\nattempts = 1\n+++\nLook {{hard}}.\n')
    repo.plan("- [ ] T1 Audit").worker("exit 1")

    task = repo.agentkit("run", "T1", "--kind", "audit", exits=1).task("T1")
    assert (task.mode, task.attempts) == ("review", 1)
    assert "Look {{hard}}." in repo.noted("brief-T1-1")

    flags = ("--mode", "worktree", "--attempts", "2")
    task = repo.agentkit("run", "T1", "--kind", "audit", *flags, exits=1).task("T1")
    assert (task.mode, task.attempts) == ("worktree", 2)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"+++\nmood = 1\n+++\n", "unknown field `mood`"),
        (b"+++\n\nmode = \n+++\n", "line 3"),
        (b"+++\nmode = 'review'\n", "never closed"),
        (b"+++\ntimeout = 'soon'\n+++\n", "timeout"),
        (b"caf\xe9", "not UTF-8"),
    ],
)
def test_broken_kind_is_refused_by_name(repo, text, said):
    repo.worker(":").write(f"{OWN}/mine.md", "")
    (repo.path / OWN / "mine.md").write_bytes(text)

    result = repo.agentkit("run", "--prompt", "x", "--kind", "mine", exits=2)

    assert result.error.code == "invalid-kind"
    assert said in result.error.message


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--kind bugfx", "unknown-kind"),
        ("--kind fan-out", "usage"),
        ("--kind orchestrated", "usage"),
        ("--kind bugfix --headless", "usage"),
        ("--mode direct -j 2", "usage"),
        ("--mode direct --no-land", "usage"),
        ("--kind orchestrate --budget-tokens 5", "usage"),
        ("--each *.nothing", "no-match"),
        ("--context missing.md", "missing-context"),
        ("--context ../worker.sh", "refused-context"),
        ("--context .agentkit.toml", "refused-context"),
    ],
)
@pytest.mark.sampled(6)
def test_options_that_make_no_sense_change_nothing(repo, options, code):
    result = repo.worker(":").agentkit("run", "--prompt", "x", *options.split(), exits=2)

    assert result.error.code == code
    assert not repo.has(".git/agentkit")


def test_context_is_named_from_the_callers_folder(repo):
    repo.worker(":").write("docs/spec.md", "Use port 9.\n")

    assert "Use port 9." in brief(repo.at(repo.path / "docs"), "--context", "spec.md")


def test_fan_out_lands_a_task_for_each_file_and_a_rerun_does_what_is_left(repo):
    repo.commit(dict.fromkeys(("src/a.py", "src/deep/b.py", "src/c.txt"), ""))
    repo.worker(
        'file=$(echo "$BRIEF" | sed -n "s/^Tidy //p")\n'
        '[ "$file" = src/a.py ] || [ -e "$NOTES/mended" ] || exit 1; echo tidy >"$file"'
    )
    command = ("run", "--prompt", "Tidy {file}", "--each", "src/**/*.py", "--attempts", "1")

    def states(exits=0):
        tasks = repo.agentkit(*command, exits=exits).json["tasks"]
        return {task["title"]: task["state"] for task in tasks}

    assert states(exits=1) == {"Tidy src/a.py": "landed", "Tidy src/deep/b.py": "failed"}
    repo.note("mended")
    assert states() == {"Tidy src/a.py": "done", "Tidy src/deep/b.py": "landed"}
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert states() == {"Tidy src/a.py": "done", "Tidy src/deep/b.py": "landed"}


def test_orchestrating_run_covers_its_children(repo):
    repo.worker('await go; echo x >"$T.txt"')
    started = repo.agentkit("run", "--kind", "orchestrate", "--onto", "feature")
    parent = started.json["run"]
    assert started.json["tasks"] == []
    assert f"--parent {parent}" in started.json["message"]

    children = [
        repo.agentkit("run", "--parent", parent, "--prompt", name, "--detach").json["run"]
        for name in ("One", "Two")
    ]
    repo.agentkit("run", "--parent", parent, "--prompt", "Three", "--provider", "none", exits=2)
    running = repo.agentkit("status", parent).json
    assert (running["state"], running["children"]) == ("running", children)

    repo.note("go")
    ended = repo.agentkit("wait", parent)
    assert list(ended.states.values()) == ["landed", "landed"]
    assert len(repo.subjects("feature")) == 2
    assert repo.agentkit("run", "--parent", children[0], "--prompt", "x", exits=2).error.code == (
        "not-a-parent"
    )


@pytest.mark.exhaustive
def test_children_take_their_parents_options_and_none_hides_another(repo):
    repo.commit({"a.md": "- [ ] T1 Bad\n", "b.md": "- [ ] T1 Good\n"})
    repo.worker("case $BRIEF in *Good*) : >good ;; *) : >bad ;; esac")
    options = ("--prompt", "Ship it", "--no-land", "--check", "test -e good", "--attempts", "1")
    parent = repo.agentkit("run", "--kind", "orchestrate", *options).json["run"]

    repo.agentkit("run", "--parent", parent, "--plan", "a.md", "--all", exits=1)
    repo.agentkit("run", "--parent", parent, "--plan", "b.md", "--all")

    waited = repo.agentkit("wait", parent, exits=1)
    assert [task["state"] for task in waited.json["tasks"]] == ["failed", "held"]
    assert "Ship it" in repo.noted("brief-T1-1")
    repo.agentkit("land", parent, exits=1)
    assert repo.subjects() == ["T1: Good"]


@pytest.mark.exhaustive
def test_cancelling_an_orchestrating_run_stops_its_children_and_takes_no_more(repo):
    repo.worker("echo x >x; note working; await never")
    parent = repo.agentkit("run", "--kind", "orchestrate").json["run"]
    repo.agentkit("run", "--parent", parent, "--prompt", "One", "--detach")
    repo.await_note("working")

    cancelled = repo.agentkit("cancel", parent)

    assert (cancelled.json["state"], list(cancelled.states.values())) == (
        "cancelled",
        ["cancelled"],
    )
    assert (
        repo.agentkit("run", "--parent", parent, "--prompt", "x", exits=2).error.code
        == "run-cancelled"
    )


@pytest.mark.sampled(2)
@pytest.mark.parametrize("disguise", ["", 'env -i PATH="$PATH" HOME="$HOME"'])
def test_worker_cannot_start_or_steer_a_run(repo, disguise):
    repo.plan("- [ ] T1 Try").worker(
        'for command in "run --prompt more" cancel "send T1 hello" "revert T1"; do\n'
        f'{disguise} agentkit $command --json >>"$NOTES/said"; done; : >x'
    )

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert repo.noted("said").count('"worker-not-allowed"') == 4


@pytest.mark.exhaustive
def test_worker_can_use_the_commands_that_only_read(repo):
    commands = ["status", "tasks", "show T1", "diff T1", "logs T1", "events", "why T1.txt"]
    commands += ["verify", "config show", "hooks status", "doctor", "run --all --dry-run"]
    repo.plan("- [ ] T1 One", "- [ ] T2 Look").worker(": >T1.txt").agentkit("run", "T1")
    tries = trying("worked", **{line.split()[0]: f"agentkit {line}" for line in commands})

    repo.worker(f"{tries}: >T2.txt").agentkit("run", "T2")

    assert succeeded(repo, "worked") == {line.split()[0] for line in commands}
