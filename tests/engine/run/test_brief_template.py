"""A repository's brief template reads the same however an editor has saved it."""

import pytest

from agentkit.core.errors import UsageError
from agentkit.engine.run import brief

TEXT = "# Tâche\n\n{{task}}\n\n## Rules\n\n{{rules}}\n"


def read(checkout, data):
    file = checkout / ".agentkit/templates/brief.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return brief.read_template(checkout)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_encoding_and_line_endings_do_not_matter(tmp_path, encoding, newline):
    assert read(tmp_path, TEXT.replace("\n", newline).encode(encoding)).startswith(TEXT)


def test_legacy_encoding_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"brief\.md is not UTF-8"):
        read(tmp_path, TEXT.encode("cp1252"))
