"""`agentkit init`: the settings and the other files that it writes."""

import shutil

from agentkit.commands.init_files import protect_envelopes
from tests.support.git_hooks import (
    ENVELOPES,
    RESULT,
    TRIVIAL,
    opened,
)


def test_envelopes_are_marked_and_kept_from_formatters(repo):
    repo.write(".gitattributes", "* text=auto eol=crlf").write(".prettierignore", "dist\r\n")
    repo.write(".pre-commit-config.yaml", TRIVIAL)

    advice = protect_envelopes(opened(repo))[-1]
    repo.write(".pre-commit-config.yaml", TRIVIAL + advice.split("`")[1])

    assert protect_envelopes(opened(repo)) == []
    attributes = repo.git("check-attr", "linguist-generated", "text", "--", RESULT)
    assert attributes == f"{RESULT}: linguist-generated: true\n{RESULT}: text: unset"
    assert (repo.path / ".prettierignore").read_bytes() == f"dist\r\n{ENVELOPES}/\r\n".encode()


def test_linked_attributes_file_is_not_written_through(repo):
    shutil.copy(repo.path / "README.md", repo.base / "outside")
    (repo.path / ".gitattributes").symlink_to("../outside")

    assert "add the line" in protect_envelopes(opened(repo))[0]
    assert (repo.base / "outside").read_text() == "A project.\n"


def test_init_writes_settings_once_and_config_changes_them(repo):
    repo.commit({"Cargo.toml": ""})

    assert repo.agentkit("init").json["checks"] == ["cargo test"]
    repo.agentkit("config", "set", "run.jobs", "2")
    assert not repo.agentkit("init").json["created"]
    shown = repo.agentkit("config", "show").json["settings"]["run.jobs"]
    assert shown == {"value": 2, "source": ".agentkit.toml"}
