"""Replies stay under 20 KB, which `Session.call` asserts, and all the rest can be reached."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.mcp.shorten import shorten, size_of

GREET = {"mode": "custom", "extra_instructions": "Greet"}


def whole(reply):
    return json.loads(Path(reply.full_result_file).read_text())


@pytest.mark.parametrize("count", [60, pytest.param(500, marks=pytest.mark.exhaustive)])
def test_a_long_run_comes_in_pages_with_what_needs_attention_first(repo, mcp, count):
    done = [f"- [x] T{number} Greet {'世界 ' * 3 * number}" for number in range(count - 2)]
    repo.plan(*done, "- [ ] F1 [P] Fail", "- [ ] Q1 [P] Ask")
    asks = '{"decision": "ask", "summary": "Unsure.", "questions": ["Which language?"]}'
    mcp.worker(f"[ $T = Q1 ] && report '{asks}'")
    assert mcp("run", all=True, attempts=1).total == count

    page = mcp("wait", until_question=False)

    assert page.counts == {"done": count - 2, "failed": 1, "asking": 1}
    assert [task["id"] for task in page.tasks[:2]] == ["Q1", "F1"]
    assert page.tasks[0]["questions"][0]["question"] == "Which language?"
    assert page.tasks[0]["hint"].startswith("the tool `answer`")
    everything = [task["id"] for task in whole(page)["tasks"]]
    assert mcp("status", run="T30").tasks[0]["id"] == "T30"
    assert mcp("cancel").counts["cancelled"] == 1
    seen = page.tasks
    while page.next_cursor:
        page = mcp.server.call("status", cursor=page.next_cursor)
        seen += page.tasks
    assert [task["id"] for task in seen] == everything
    assert len(set(everything)) == count


def test_status_lists_what_needs_the_user_in_earlier_runs(repo, mcp):
    repo.plan(*(f"- [ ] T{n} [P] Fail {'long ' * 40}" for n in range(25)))
    mcp.worker("case $T in p-*) touch a;; esac")
    mcp("run", all=True, attempts=1)
    mcp("wait")
    mcp("run", prompt="Write", checks=["true"])
    mcp("wait")

    page = mcp("status")

    assert page.counts == {"landed": 1}
    assert [item["task"] for item in page.attention[:5]] == ["T0", "T1", "T2", "T3", "T4"]
    assert page.truncated["attention"] == len(whole(page)["attention"]) == 25


def test_the_plan_comes_in_pages(repo, mcp):
    repo.plan(*(f"- [ ] T{number} Greet {'them ' * number**2}" for number in range(50)))

    seen, offset = [], 0
    while offset is not None:
        page = mcp("tasks", offset=offset)
        seen += [task["id"] for task in page.tasks]
        offset = page.next_offset

    assert seen == [f"T{number}" for number in range(50)]


@pytest.mark.exhaustive
def test_a_report_of_many_files_and_long_texts_keeps_its_commands_whole(repo, mcp):
    mcp.worker(r"""
        for n in $(seq 1200); do echo $n >a-file-with-a-long-name-$n.txt; echo "log line $n"; done
        long=$(yes 'a \"long\" é text' | head -n 400 | tr '\n' ' ')
        report "{\"decision\": \"done\", \"summary\": \"$long\"}"
    """)

    done = mcp("dispatch", **GREET, validation_commands=[f"true {n}" for n in range(3)])

    assert done.changed_file_count == done.truncated["changed_files"] == 1200
    assert len(json.loads(Path(done.report_file).read_text())["changed_files"]) == 1200
    assert done.apply_command == whole(done)["apply_command"]
    assert done.orchestrator_next_steps == whole(done)["orchestrator_next_steps"]
    assert mcp("read_report", lines=10_000).log_tail.endswith("log line 1200\n")
    assert mcp("land", task=done.worker_id).tasks[0]["state"] == "landed"
    assert mcp("read_report").changed_file_count == 1200


@pytest.mark.exhaustive
@pytest.mark.parametrize("key", ["findings", "questions"])
def test_many_long_findings_or_questions(repo, mcp, key):
    items = [{"question": f"{n} " + "Why? " * 200, "options": ["a " * 99] * 4} for n in range(20)]
    decision = "ask" if key == "questions" else "done"
    report = repo.notes / "report.json"
    report.write_text(json.dumps({"decision": decision, "summary": "Many.", key: items}))
    mcp.worker('report "$(cat "$NOTES/report.json")"')

    done = mcp("dispatch", **GREET, execution_mode="review")

    assert getattr(done, key)
    assert done.truncated[key] == len(whole(done)[key])
    assert mcp("status").tasks[0][key]
    if key == "questions":
        assert mcp(
            "answer", task=done.worker_id, text="So.", question=done.questions[0]["id"]
        ).remaining


def test_a_long_brief_is_masked_before_it_is_cut(repo, mcp):
    mcp.worker("true")

    shown = mcp("preview_prompt", mode="custom", extra_instructions="very-private-words " * 3000)

    assert shown.truncated == {"prompt": len(whole(shown)["prompt"])}
    assert whole(shown)["prompt"].count("[masked]") >= 3000
    assert "private" not in shown.prompt


def test_a_reply_is_shortened_even_if_the_rest_cannot_be_saved(repo, mcp):
    repo.plan(*(f"- [ ] T{number} Greet" for number in range(100)))
    repo.write(".git/agentkit/replies", "not a folder")

    page = mcp("tasks")

    assert (page.full_result_file, page.next_offset) == (None, len(page.tasks))


_TEXTS = st.builds(str.__mul__, st.text(max_size=3), st.sampled_from([1, 40, 5000]))
_ROWS = st.dictionaries(st.sampled_from("abcde"), _TEXTS | st.lists(_TEXTS, max_size=3))
_LISTS = st.builds(list.__mul__, st.lists(_TEXTS | _ROWS, max_size=2), st.sampled_from([1, 30]))


@settings(max_examples=25, deadline=None)
@given(st.dictionaries(st.sampled_from("abcdefgh"), st.none() | _TEXTS | _LISTS))
def test_a_shortened_result_fits_and_keeps_its_keys_and_short_values(result):
    short = shorten(result, 18_000)

    assert size_of(short) <= 18_000
    assert list(short) == list(result)
    assert all(short[key] == value for key, value in result.items() if size_of(value) < 1000)
