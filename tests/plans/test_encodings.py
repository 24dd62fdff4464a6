"""Every file that a user writes may be UTF-8, UTF-16 or UTF-32, and an edit keeps it so."""

import pytest

from agentkit.core.errors import UsageError
from agentkit.plans import parse_plan, tick
from agentkit.plans.context import read_context
from agentkit.settings import load
from agentkit.settings.edit import set_value
from agentkit.settings.project_files import FilesOnDisk

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
PLANS = [
    ("PLAN.md", "- [{}] T1 Café 🙂\r\n", " ", "x"),
    ("tasks.json", '{{"tasks": [{{"id": 1, "title": "Café 🙂", "status": "{}"}}]}}', "new", "done"),
]


@pytest.fixture(params=[(name, mark) for name in ENCODINGS for mark in ("", "\ufeff")], ids=ascii)
def save(request):
    encoding, mark = request.param
    return lambda text: (mark + text).encode(encoding)


@pytest.mark.parametrize(("path", "text", "before", "after"), PLANS, ids=["markdown", "json"])
def test_a_tick_keeps_the_encoding(save, path, text, before, after):
    data = save(text.format(before))
    [task] = parse_plan(path, data).tasks

    assert task.text == "Café 🙂"
    assert tick(path, data, task) == save(text.format(after))


def test_an_edit_of_the_settings_keeps_the_encoding(save, tmp_path):
    file = tmp_path / ".agentkit.toml"
    file.write_bytes(save("# café\r\n[run]\r\njobs = 1\r\n"))

    set_value(tmp_path, {}, "run.jobs", "3", user=False)

    assert file.read_bytes() == save("# café\r\n[run]\r\njobs = 3\r\n")
    assert load(tmp_path, {}).settings.run.jobs == 3


def test_documents_and_project_files_are_decoded(save, tmp_path):
    (tmp_path / "requirements.txt").write_bytes(save("café\n"))

    [document] = read_context(tmp_path, ["requirements.txt"], lambda _: set()).documents

    assert document.text == FilesOnDisk(tmp_path).text("requirements.txt") == "café\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"# a\n# caf\xe9\n", "PLAN.md:2: byte 0xe9 is not valid UTF-8"),
        (b"\xef\xbb\xbf# a\n\xe9\n", "PLAN.md:2: byte 0xe9 is not valid UTF-8"),
        (b"\xfe\xff\x00#\x00\n\xdc\x00\x00\n", "PLAN.md:2: byte 0xdc is not valid UTF-16-BE"),
        (b"# a\n\0\n", "PLAN.md:2: found a NUL byte"),
    ],
)
def test_an_undecodable_plan_is_refused_with_its_line(data, message):
    with pytest.raises(UsageError) as caught:
        parse_plan("PLAN.md", data)

    assert caught.value.code == "plan-encoding"
    assert caught.value.message.startswith(message)


def test_undecodable_settings_are_refused_with_their_line(tmp_path):
    (tmp_path / ".agentkit.toml").write_bytes(b"[run]\n# caf\xe9\n")

    with pytest.raises(UsageError, match=r"\.agentkit\.toml:2: the text is not UTF-8"):
        load(tmp_path, {})


def test_a_document_with_a_nul_is_binary(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"RIFF\0\0\0\0")

    assert read_context(tmp_path, ["a.bin"], lambda _: set()).documents[0].text is None
