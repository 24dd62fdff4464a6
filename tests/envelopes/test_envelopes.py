import hashlib
import json
from pathlib import Path

import jsonschema
import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.changes import Change, Hunk
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.secrets.masker import Masker
from agentkit.envelopes.bound import render
from agentkit.envelopes.canonical import canonical_json
from agentkit.envelopes.digest import ChangeDigest
from agentkit.envelopes.model import (
    ChangedPath,
    Extension,
    Handoff,
    HandoffTask,
    PastFailure,
    Result,
    schemas,
)
from agentkit.envelopes.read import LandedTask, envelope_problems, read_landed_task
from agentkit.envelopes.write import write
from tests.support.fake_secrets import TOKEN

ROOT = Path(__file__).parents[2]
VECTORS = sorted((ROOT.parent / "shared/envelope-vectors").glob("*.json"))
ID = "d-0123456789ab"
NAME = f"{ID}.result.json"
quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)
masker = Masker()


def result(**fields):
    return Result(dispatch_id=ID, task="T1", **fields)


def rendered(**fields):
    return render("result", result(**fields), masker)[NAME]


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.stem)
def test_doflows_bytes(path):
    vector = json.loads(path.read_bytes())
    files = render(vector["kind"], vector["document"], masker)

    assert vector["expected"]["files"] == {
        name: {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in files.items()
    }
    assert not any(envelope_problems(name, data, masker) for name, data in files.items())
    jsonschema.validate(json.loads([*files.values()][-1]), schemas()[vector["kind"]])


@quick
@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers(-(2**53) + 1, 2**53 - 1)
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("a1\uffff🙂"), inner),
        max_leaves=10,
    )
)
def test_canonical_json_is_rfc_8785(value):
    assert canonical_json(value) == rfc8785.dumps(value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (["caf\udce9.txt", 0.5], b'["caf\\udce9.txt",0.5]'),
        (2**53, b"9007199254740992"),
        ([1e16, 1e21, 1e-6, 1e-7, -0.0, 2.0], b"[10000000000000000,1e+21,0.000001,1e-7,0,2]"),
    ],
)
def test_odd_file_names_and_numbers_are_written_and_read_back(value, expected):
    assert canonical_json(value) == expected
    assert canonical_json(json.loads(expected)) == expected


@pytest.mark.parametrize(
    ("kind", "document"),
    [("handoff", Handoff(dispatch_id=ID, task=HandoffTask(id="T1"))), ("result", result())],
)
def test_the_published_schemas_are_current_and_want_every_key(kind, document):
    schema = json.loads((ROOT / f"docs/schemas/{kind}.json").read_bytes())
    assert schema == schemas()[kind], "docs/envelopes.md says how to write them again"
    written = json.loads(render(kind, document, masker)[f"{ID}.{kind}.json"])

    jsonschema.validate(written, schema)
    del written["overflow"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(written, schema)


def test_a_secret_at_the_cut_is_masked_first():
    summary = json.loads(rendered(summary="é" * 990 + f" {TOKEN} " + "é" * 99))["summary"]
    assert summary == "é" * 990 + " [masked] " + "é" * 5


@pytest.mark.parametrize("length", range(1978, 1992))
def test_a_cut_leaves_nothing_that_looks_like_a_secret(length):
    assert (
        envelope_problems(NAME, rendered(summary="." * length + " A_TOKEN=changeme"), masker) == []
    )


@quick
@given(st.integers(200, 420), st.integers(70, 170))
def test_a_list_keeps_the_longest_prefix_that_fits(count, width):
    blockers = tuple(f"{number:{width}}" for number in range(count))
    *sidecars, data = render("result", result(blockers=blockers), masker).values()
    document, tail = json.loads(data), json.loads(sidecars[0]) if sidecars else []

    assert len(data) <= 32768
    assert (*document["blockers"], *tail) == blockers
    if tail:
        document["blockers"].append(tail[0])
        document["overflow"][0]["kept"] += 1
        assert len(canonical_json(document)) > 32768


@pytest.mark.exhaustive
def test_a_hundred_thousand_changes_overflow():
    changes = tuple(ChangedPath(f"f{number}", "A") for number in range(100_000))
    assert json.loads(rendered(changes=changes))["overflow"][0]["total"] == 100_000


def test_the_summary_is_cut_last_and_then_nothing_can_be():
    data = rendered(summary="word " * 400, worker_run="w" * 31_500)
    assert len(data) == 32768
    assert json.loads(data)["summary"].endswith("[cut]")
    with pytest.raises(AgentkitError) as raised:
        rendered(worker_run="w" * 33_000)
    assert raised.value.code == "envelope-too-large"


def test_our_key_keeps_five_failures_in_four_kilobytes():
    failures = tuple(PastFailure(attempt, "check", '"é' * 2000) for attempt in range(1, 9))
    ours = json.loads(rendered(agentkit=Extension(failures=failures)))["agentkit"]

    assert [failure["attempt"] for failure in ours["failures"]] == [4, 5, 6, 7, 8]
    assert 4000 < len(canonical_json(ours)) <= 4096


@pytest.mark.parametrize(
    "document",
    [[], {}, {"dispatchId": ID, "x": float("nan")}]
    + [{"dispatchId": name} for name in ("../x", "a/b", "", ".", 7, "a\n", "a" * 300, TOKEN)],
    ids=lambda _: "",
)
def test_a_document_that_cannot_be_written_leaves_nothing(document, tmp_path):
    with pytest.raises(UsageError):
        write("result", document, tmp_path, masker)
    assert not any(tmp_path.iterdir())


def test_foreign_documents_gain_no_key(tmp_path):
    [path] = write("result", {"dispatchId": f"{ID}.c1", "summary": 7}, tmp_path, masker)

    assert path == tmp_path / f"dispatch-envelopes/{ID}.c1.result.json"
    assert path.read_bytes() == b'{"dispatchId":"d-0123456789ab.c1","summary":7}'
    assert path.stat().st_mode & 0o777 == 0o600


def test_only_our_successes_count_as_landed():
    ours = Extension(plan="PLAN\udcff.md", task_key="t1")
    assert read_landed_task(rendered(agentkit=ours)) == LandedTask("PLAN\udcff.md", "t1", "T1", ID)
    doflows = rendered().replace(b'"agentkit"', b'"other"')
    for data in (rendered(status="failure"), doflows, b"", b"[]", b"\xff", b'{"a":' + b"[" * 99999):
        assert read_landed_task(data) is None


def test_problems_are_named():
    data = rendered(summary="hello")
    assert envelope_problems(NAME, data, masker) == []
    assert envelope_problems(NAME, data + b"\n", masker) == ["is not canonical JSON"]
    assert envelope_problems(NAME, data.replace(b"hello", TOKEN.encode()), masker) == [
        "contains a secret"
    ]
    assert envelope_problems(NAME, data[:-1], masker) == ["is not valid JSON"]
    assert len(envelope_problems(NAME, data.replace(b"hello", b"a" * 40_000), masker)) == 2
    assert envelope_problems("d-other.result.json", data, masker)


def digests(hunks, changes=()):
    digest = ChangeDigest()
    for hunk in hunks:
        digest.add(hunk)
    return digest.finish(changes)


def test_the_digests_are_the_documented_bytes():
    def sha(data):
        return hashlib.sha256(data).hexdigest()

    changes = [Change("b", "A", mode="100644", blob="12ab"), Change("a", "D", blob="0000")]
    found = digests([Hunk("b", 1, (), (b"new",)), Hunk("a", 0, (b"old",), ())], changes)

    old, new, none = sha(b"old\n"), sha(b"new\n"), sha(b"")
    assert found.tree == sha(b"000000 0 a\x00100644 12ab b\x00")
    assert found.lines == sha(f"{old} {none} a\0{none} {new} b\0".encode())
    assert found.tree == digests([], [Change("b", "R", "a", "100644", "12ab")]).tree


def test_lines_survive_a_rebase_but_no_edit():
    whole = digests([Hunk("a", 1, (b"x", b"y"), (b"z",))]).lines

    assert whole == digests([Hunk("a", 9, (b"x",), (b"z",)), Hunk("a", 30, (b"y",), ())]).lines
    assert whole != digests([Hunk("a", 1, (b"x", b"y"), (b"z ",))]).lines
    assert whole != digests([Hunk("b", 1, (b"x", b"y"), (b"z",))]).lines
