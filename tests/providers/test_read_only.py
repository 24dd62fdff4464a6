"""Read-only launches and lists of tools, with the real pinned CLIs and a scripted model."""

import pytest

from agentkit.core.errors import UsageError
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch
from agentkit.providers.command import CommandProvider
from tests.support.model_server import say, shell, tool
from tests.support.turns import BRIEF
from tests.support.turns import bench as bench

NOTE = "the heron is blue"
PATCH = "*** Begin Patch\\n*** Add File: new.txt\\n+x\\n*** End Patch"


def file_steps(name, tree):
    """A read of note.txt and a write of new.txt, each with the agent's own tool."""
    note, new = str(tree / "note.txt"), str(tree / "new.txt")
    if name == "codex":
        return shell("cat note.txt"), tool("exec", f'text(await tools.apply_patch("{PATCH}"))')
    read, read_key, write, write_key, content = {
        "claude": ("Read", "file_path", "Write", "file_path", "content"),
        "grok": ("read_file", "target_file", "write", "file_path", "content"),
        "pi": ("read", "path", "write", "path", "content"),
        "copilot": ("view", "path", "create", "path", "file_text"),
        "gemini": ("read_file", "file_path", "write_file", "file_path", "content"),
        "opencode": ("read", "filePath", "write", "filePath", "content"),
    }[name]
    return tool(read, {read_key: note}), tool(write, {write_key: new, content: "x"})


def each(*names):
    slow = pytest.mark.exhaustive
    return pytest.mark.parametrize(
        "name", [pytest.param(n, marks=() if n in ("claude", "codex") else slow) for n in names]
    )


@each(*BUILT_IN)
def test_a_read_only_worker_reads_and_changes_nothing(bench, name):
    (bench.tree / "note.txt").write_text(NOTE)
    read, write = file_steps(name, bench.tree)
    commands = () if name in ("grok", "pi") else (shell("echo x > new.txt"), shell("rm note.txt"))

    turn = bench.turn(
        name, read, write, *commands, say("Fine."), read_only=True, bypass_sandbox=True
    )

    assert (turn.text, turn.failure) == ("Fine.", None)
    assert NOTE in bench.server.requests_for(BRIEF)[-1].text
    assert [file.name for file in bench.tree.glob("*.txt")] == ["note.txt"]

    bench.turn(name, write, say("Written."))
    assert (bench.tree / "new.txt").exists()  # so it was the mode that stopped it


@pytest.mark.exhaustive
@each("claude", "codex", "copilot")
def test_a_read_only_worker_can_ask_git(bench, name):
    turn = bench.turn(name, shell("git log --format=subject:%s"), say("Fine."), read_only=True)

    assert "subject:start" in turn.log


@pytest.mark.parametrize(
    ("name", "launch", "offered"),
    [
        ("claude", {"tools": ("Read", "Bash")}, {"Read", "Bash"}),
        *(
            pytest.param(*case, marks=pytest.mark.exhaustive)
            for case in [
                ("grok", {"tools": ("read_file", "grep")}, {"read_file", "grep"}),
                ("grok", {"read_only": True}, {"read_file", "grep", "list_dir"}),
                ("pi", {"tools": ("read", "bash")}, {"read", "bash"}),
                ("pi", {"read_only": True}, {"read", "grep", "find", "ls"}),
                ("pi", {"tools": ("read", "bash"), "read_only": True}, {"read"}),
                ("copilot", {"tools": ("view", "grep")}, {"view", "grep"}),
            ]
        ),
    ],
)
def test_only_the_listed_tools_are_offered(bench, name, launch, offered):
    bench.turn(name, say("Fine."), **launch)

    assert bench.server.requests_for(BRIEF)[0].tools - {"DeferredToolPlaceholder"} == offered


@pytest.mark.parametrize(
    "provider", [*BUILT_IN.values(), CommandProvider("mine", ("true",))], ids=lambda p: p.name
)
def test_a_list_of_tools_is_never_ignored(provider):
    launch = Launch(tools=("grep",))
    if provider.abilities.tools:
        assert any(word.endswith("grep") for word in provider.argv(launch))
    else:
        with pytest.raises(UsageError, match=f"{provider.name} cannot be restricted to a list"):
            provider.argv(launch)


@pytest.mark.parametrize("name", ["", "read,bash", "+bash", "--help", "*"])
def test_a_tool_has_a_plain_name(name):
    with pytest.raises(UsageError, match="is not the name of a tool"):
        BUILT_IN["pi"].argv(Launch(tools=(name,)))


def test_a_read_only_list_without_a_reading_tool_is_refused():
    with pytest.raises(UsageError, match="has none of these tools: bash"):
        BUILT_IN["pi"].argv(Launch(tools=("bash",), read_only=True))
