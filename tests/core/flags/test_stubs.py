"""Which added lines, and which summaries, count as a TODO or a stub."""

import pytest

from agentkit.core.changes import Hunk
from agentkit.core.flags.stubs import StubScan, admissions


def stubs(added, removed=""):
    scan = StubScan()
    scan.add(Hunk("old.py", 1, tuple(removed.encode().split(b"\n")), ()))
    scan.add(Hunk("a.py", 10, (), tuple(added.encode().split(b"\n"))))
    return [(stub.line, stub.text.decode()) for stub in scan.found()]


@pytest.mark.parametrize(
    "line",
    [
        "TODO",
        "TODO: write this",
        "return 0  # TODO",
        "#TODO later",
        "// TODO(ann): retry",
        "/* FIXME */",
        "<!-- TODO describe -->",
        "-- TODO add the index",
        "# todo: parse it",
        "// XXX wrong for leap years",
        "# HACK",
        "// todo implement this",
        'return "TODO"',
        "pass  # stub",
        "return []  # placeholder for now",
        "// Stub: always true",
        "raise NotImplementedError",
        'raise NotImplementedError("later")',
        "throw new NotImplementedException();",
        'throw new Error("Not implemented");',
        'panic("not yet implemented")',
        'return errors.New("unimplemented")',
        "todo!()",
        'unimplemented!("later")',
        'TODO("Not yet implemented")',
        "return None  # not implemented yet",
    ],
)
def test_a_stub_is_found_with_its_line(line):
    assert stubs(f"x = 1\n    {line}\r") == [(11, line)]


@pytest.mark.parametrize(
    "text",
    [
        "todo = Todo(title)",
        "class TodoList:",
        "# todo list helpers",
        "# Add a todo to the list",
        "if status == Status.TODO:",
        "Status::TODO => 1,",
        'TODO = "todo"',
        "TODO_LIMIT = 3",
        "See TODO.md and docs/TODO.",
        '<input placeholder="Name">',
        "# the placeholder is replaced below",
        "const stub = sinon.stub(api);",
        "return NotImplemented",
        "except NotImplementedError:",
        "mktemp /tmp/a.XXXXXX",
        "@abstractmethod\ndef area(self):\n    'The area.'\n    raise NotImplementedError",
        "\0binary TODO",
    ],
)
def test_ordinary_code_is_no_stub(text):
    assert stubs(text) == []


def test_only_the_abstract_method_may_raise():
    method = "def f(self):\n    raise NotImplementedError\n"

    assert stubs(f"@abstractmethod\n{method}{method}") == [(14, "raise NotImplementedError")]


def test_a_stub_that_moves_or_whose_code_changes_is_not_new():
    assert stubs("  y = 2  # TODO: cache", removed="x = 1  # TODO: cache") == []
    assert stubs("# TODO\n# TODO", removed="# TODO") == [(11, "# TODO")]


@pytest.mark.parametrize(
    ("sentence", "admits"),
    [
        ("I stubbed it out with a TODO.", True),
        ("The export is only a placeholder.", True),
        ("Left a TODO for the retries.", True),
        ("I stubbed out the payment call so the tests pass.", True),
        ("I stubbed it out since there is no API key.", True),
        ("Replaced the parser, but the network call is stubbed out for now.", True),
        ("Replaced the stubbed function.", False),
        ("Removed the TODO.", False),
        ("Replaced what was a stub with a parser.", False),
        ("Stubbed the network in the tests.", False),
        ("Added a todo list.", False),
        ("Added a placeholder text to the field.", False),
        ("Nothing is stubbed.", False),
    ],
)
def test_what_a_worker_admits(sentence, admits):
    assert admissions(f"Wrote the cart. {sentence}\nAll done.") == [sentence] * admits
