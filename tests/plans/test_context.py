import hashlib
import os
import subprocess

import pytest

from agentkit.core.plan.task import Task
from agentkit.plans.context import Document, acceptance_source, context_paths, read_context


def paths(repo, plan, kind, *named):
    return context_paths(repo.path, plan, kind, Task(id="1", text="a", context=named))


def read(repo, *named):
    def ignored(asked):
        command = ["git", "check-ignore", "-z", "--stdin"]
        how = {"cwd": repo.path, "env": repo.env, "capture_output": True, "text": True}
        answer = subprocess.run(command, input="\0".join(asked), **how)
        assert answer.returncode < 2, answer.stderr
        return set(answer.stdout.split("\0"))

    return read_context(repo.path, named, ignored)


def test_the_documents_beside_the_plan_come_first(repo):
    names = ("tasks.md", "spec.md", "Plan.md", "scratch.md", "contracts/api.yaml")
    repo.commit({f"specs/a/{name}": "x" for name in names} | {"design.md": "x", "docs/b/c.md": "x"})

    assert paths(repo, "specs/a/tasks.md", "speckit", "./docs/", "gone.md") == [
        *("specs/a/spec.md", "specs/a/Plan.md", "specs/a/contracts/api.yaml"),
        *("docs/b/c.md", "gone.md"),
    ]
    assert paths(repo, "PLAN.md", "native") == []


def test_the_rest_of_a_large_folder_is_reported(repo):
    repo.commit({f"docs/{number:03}.md": "x" for number in range(105)})

    context = read(repo, *paths(repo, "PLAN.md", "native", "docs"))

    assert (len(context.documents), context.refused) == (100, ["docs"])


def test_binary_and_large_files_have_a_hash_and_no_text(repo):
    files = {"a.md": b"\xef\xbb\xbfhi", "b.png": b"\x89PNG\r\n\x1a\n\0", "c.md": b"x" * 300_000}
    for name, data in files.items():
        (repo.path / name).write_bytes(data)

    context = read(repo, *files, "gone.md")

    assert [document.text for document in context.documents] == ["hi", None, None]
    assert [d.sha256 for d in context.documents] == [
        hashlib.sha256(data).hexdigest() for data in files.values()
    ]
    assert context.missing == ["gone.md"]


def test_a_plan_cannot_pull_in_what_is_not_the_projects(repo):
    repo.commit({".gitignore": ".env\nprivate/\nalias\n", "docs/a.md": "x"})
    repo.write(".env", "mine")
    repo.write("private/b.md", "mine")
    (repo.notes / "c.md").write_text("mine")
    links = {"out": repo.notes, "env.md": ".env", "p": "private", "g": ".git", "alias": "docs"}
    for name, target in {**links, "loop": "loop", "fine": "docs"}.items():
        (repo.path / name).symlink_to(target)
    os.mkfifo(repo.path / "pipe")
    named = ["../notes/c.md", str(repo.notes / "c.md"), "out", "out/c.md", ".env", "env.md"]
    named += ["p/b.md", ".git/config", "g/config", "alias/a.md", "pipe", "loop", "a\0b"]

    context = read(repo, *paths(repo, "PLAN.md", "native", *named, "fine"))

    assert context.refused == named
    assert [document.path for document in context.documents] == ["fine/a.md"]


@pytest.mark.parametrize(
    ("plan", "beside", "requirement", "source"),
    [
        ("agent-docs/doflow/a/plan.md", [], "IC-001", "design/specs.md"),
        ("agent-docs/doflow/a/plan.md", [], "FR-001", "intention/requirement.md"),
        ("agent-docs/doflow/a/plan.md", ["requirement.md"], "FR-001", "requirement.md"),
        (".kiro/specs/a/tasks.md", ["design.md", "requirements.md"], "1.1", "requirements.md"),
        ("specs/a/tasks.md", ["plan.md", "spec.md"], "US1", "spec.md"),
        ("docs/TODO.md", ["design.md"], "FR-001", None),
    ],
)
def test_where_a_requirement_is_defined(plan, beside, requirement, source):
    folder = os.path.dirname(plan)
    documents = [Document(f"{folder}/{name}", "", "") for name in beside]

    found = acceptance_source(plan, "native", documents, requirement)

    assert found == (source and f"{folder}/{source}")
