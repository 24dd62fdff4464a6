"""A repository's kind reads the same however an editor has saved it."""

import pytest

from agentkit.engine.project.kinds import read_kind

TEXT = "+++\nattempts = 3\n+++\nRead the café's menu.\nThen order.\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_encoding_and_line_endings_do_not_matter(tmp_path, encoding, newline):
    file = tmp_path / ".agentkit/templates/kinds/mine.md"
    file.parent.mkdir(parents=True)
    file.write_bytes(TEXT.replace("\n", newline).encode(encoding))

    kind = read_kind(tmp_path, "mine")

    assert (kind.attempts, kind.guidance) == (3, "Read the café's menu.\nThen order.")
