"""The view of a run, in a real browser, against live runs."""

import json
import re

import pytest

from tests.support.dashboard import ASKS, make_stuck
from tests.support.dashboard_page import (
    PHONE,
    becomes,
    button,
    expect,
    open_latest_run,
    press,
    task,
)
from tests.support.model_server import TOKENS_PER_REPLY
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import KEY, kill, until
from tests.support.scripts import UNCHANGED, WRITE, for_tasks

MARKUP = "<img src=x onerror=alert(1)><b id=made>&amp;"


@pytest.mark.exhaustive
def test_an_unchanged_task_is_marked_on_the_board_and_in_its_panel(repo, page):
    repo.plan("- [ ] T1 Checkpoint — check: true").worker(UNCHANGED).agentkit("run", "T1")
    open_latest_run(page)

    expect(task(page, "T1").locator(".state")).to_contain_text("unchanged")
    task(page, "T1").click()
    expect(page.locator("#panel-facts")).to_contain_text("unchanged")


def test_a_task_is_watched_answered_and_seen_to_land_and_its_markup_stays_text(repo, page):
    question = {"question": f"Which {MARKUP}?", "options": [MARKUP], "context": MARKUP}
    asks = json.dumps({"decision": "ask", "summary": MARKUP, "questions": [question]})
    repo.plan(f"- [ ] T1 Store {MARKUP}", "- [ ] T2 Use it — depends-on: T1")
    repo.worker(
        f"""echo '{MARKUP}' {KEY}
        case $T$BRIEF in T2*|*"answers: in a file"*) echo '{MARKUP}' >> '{MARKUP}'; exit;; esac
        await one; echo a later line; await two; report '{asks}'"""
    )
    expect(page.get_by_text("Nothing has run here yet")).to_be_visible()

    repo.agentkit("run", "--all", "--detach", "--check", f"echo '{MARKUP}'")
    open_latest_run(page)
    becomes(page, "T1", "running")
    becomes(page, "T2", "waiting")
    assert task(page, "T1").bounding_box()["x"] < task(page, "T2").bounding_box()["x"]
    task(page, "T1").click()
    page.get_by_role("tab", name="log").click()
    body = page.get_by_role("tabpanel")
    expect(body).to_contain_text(MARKUP)
    repo.note("one")
    expect(body).to_contain_text("a later line")
    assert KEY not in page.content()

    repo.note("two")
    expect(page.locator("#run .question h3")).to_have_text(f"Which {MARKUP}?")
    expect(page).to_have_title(re.compile("^1 question"))
    page.locator("#run").get_by_label("Your answer to T1").fill("in a file")
    page.keyboard.press("Enter")
    becomes(page, "T1", "landed")
    becomes(page, "T2", "landed")

    for tab, text in {
        "summary": "in a file",
        "brief": "# Task T1",
        "diff": f"+{MARKUP}",
        "checks": "passed",
        "envelopes": "doflow-result-v1",
    }.items():
        page.get_by_role("tab", name=tab).click()
        expect(body).to_contain_text(text)
        expect(body).to_contain_text(MARKUP)
        expect(page.locator("#made, img[src=x]")).to_have_count(0)
    expect(page.locator('.span[title^="T1: asking"]')).to_have_count(1)
    assert len(repo.subjects()) == 2


@pytest.mark.exhaustive
def test_a_run_is_steered(repo, page):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three")
    repo.worker('printf %s "$BRIEF" > $T.txt; note began-$T; await go-$T')
    repo.agentkit("run", "--all", "--detach", "--no-land", "-j", "1")
    repo.await_note("began-T1")

    open_latest_run(page)
    press(page, "Pause")
    expect(page.locator("#run-state")).to_have_text("paused")
    task(page, "T1").click()
    page.get_by_label("Message to the worker").fill("use tabs")
    press(page, "Send")
    expect(page.get_by_role("tabpanel")).to_contain_text("use tabs")
    repo.note("go-T1")
    repo.note("go-T2")
    press(page, "Resume run")
    repo.await_note("began-T3")
    task(page, "T3").click()
    press(page, "Cancel task", confirm=True)
    becomes(page, "T3", "cancelled")

    becomes(page, "T2", "held")
    task(page, "T2").click()
    press(page, "Discard")
    press(page, "Go back")
    assert repo.agentkit("wait", exits=1).task("T2").state == "held"
    press(page, "Discard", confirm=True)
    expect(page.locator("#toasts")).to_contain_text("git branch restored")
    press(page, "Land 1 held task", confirm=True)
    becomes(page, "T1", "landed")
    assert "use tabs" in repo.read("T1.txt")


@pytest.mark.exhaustive
def test_a_review_goes_from_task_to_task(repo, page):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two", "- [ ] T3 Three")
    repo.worker('case $BRIEF in *French*) echo bonjour;; *) echo "hello";; esac > $T.txt')
    repo.agentkit("run", "--all")
    open_latest_run(page)
    becomes(page, "T3", "landed")
    opened = page.locator("#panel-id")

    press(page, "Review 3 tasks")
    expect(page.get_by_role("tabpanel")).to_contain_text("+hello")
    press(page, "Accept")
    expect(opened).to_have_text("T2")
    press(page, "Revert", confirm=True)
    expect(opened).to_have_text("T3")
    page.get_by_label("Message to the worker").fill("in French")
    press(page, "Redo with note", confirm=True)
    expect(page.locator("#panel")).to_be_hidden()

    assert repo.agentkit("wait", exits=1).states == {
        "T1": "landed",
        "T2": "cancelled",
        "T3": "landed",
    }
    assert (repo.has("T2.txt"), repo.read("T3.txt")) == (False, "bonjour\n")
    expect(task(page, "T1")).to_contain_text("accepted")
    expect(page.get_by_role("button", name="Review 1 task")).to_be_visible()


@pytest.mark.exhaustive
def test_a_reviewer_is_shown_under_its_task_and_its_tokens_under_its_provider(repo, model, page):
    found = [{"path": "hello.txt", "line": 1, "text": f"Terse {MARKUP}"}]
    model.script("+hi", reports("It greets.", verdict="approve", findings=found))
    repo.plan("- [ ] T1 Greet").worker("echo hi > hello.txt").settings(review={"provider": "codex"})
    ended = repo.agentkit("run", "T1").task("T1")
    (reviewer,) = ended.children
    open_latest_run(page)

    becomes(page, "T1", "landed")
    expect(page.locator("#providers")).to_have_text(f"codex {TOKENS_PER_REPLY}")
    expect(page.locator(".spender")).to_have_text(f"T1{ended.tokens}")
    expect(page.locator(f'.span[title^="{reviewer["id"]}: working"]')).to_have_count(1)
    task(page, "T1").click()
    press(page, f"{reviewer['id']} done")
    expect(page.get_by_role("tabpanel")).to_contain_text(f"hello.txt:1Terse {MARKUP}")
    expect(page.locator("#task-actions button")).to_have_count(0)


@pytest.mark.exhaustive
@pytest.mark.parametrize("view", ["Needs you", "Latest run"])
def test_a_stuck_or_dead_run_has_one_button_that_fixes_it(repo, dash, page, view):
    repo.plan("- [ ] T1 One").worker("note began; await go; touch x")
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("began")
    page.get_by_role("link", name=view).click()
    alarms = page.locator("#alarms")

    make_stuck(repo, started)
    expect(alarms).to_contain_text("is not responding")
    expect(page).to_have_title(re.compile("^stuck"))
    expect(alarms.get_by_role("button")).to_have_text(["Restart run"])
    assert not re.search("`|agentkit|kill", alarms.inner_text())
    press(alarms, "Restart run")
    expect(page.locator("#toasts")).to_contain_text("Restarted")
    expect(alarms).to_be_hidden()

    kill(until(lambda: repo.status().json["supervisor_pid"]))
    expect(alarms).to_contain_text("has died")
    repo.note("go")
    press(page, "Resume run")
    expect(alarms).to_be_hidden()
    assert repo.agentkit("wait").states == {"T1": "landed"}

    dash.process.kill()
    expect(page.locator("#offline")).to_contain_text("This page is not updating")


@pytest.mark.exhaustive
def test_a_landing_that_fails_shows_in_the_header_and_the_title_and_can_be_found(repo, page):
    check = for_tasks("[ ! -e $NOTES/broken ] || [ $AGENTKIT_TASK = T1 ]")
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker(WRITE)
    repo.agentkit("run", "--all", "--no-land", "--check", check)
    repo.commit({"other.txt": "The target has moved.\n"}).note("broken")
    open_latest_run(page)
    state, found = page.locator("#run-state"), page.locator(".task:not(.unwanted)")
    expect(state).to_have_text("2 held")

    press(page, "Land 2 held tasks", confirm=True)

    expect(state).to_have_text("1 failed")
    expect(state).to_have_attribute("data-state", "failed")
    expect(page).to_have_title(re.compile("^1 failed"))
    for query in ("failed", "exit code 1"):
        page.get_by_label("Find a task").fill(query)
        expect(found.locator(".id")).to_have_text(["T2"])
    page.get_by_label("Find a task").fill("nothing like it")
    expect(page.get_by_text("No task matches.")).to_be_visible()


@pytest.mark.exhaustive
def test_independent_tasks_fill_the_width_and_a_paused_one_says_so(repo, page):
    repo.plan(*(f"- [ ] T{n} [P] Task {n}" for n in range(1, 13))).worker("await never")
    repo.agentkit("run", "--all", "--detach", "-j", "1")
    open_latest_run(page)
    becomes(page, "T1", "running")

    def fills_the_card():
        card = page.locator("#progress").bounding_box()
        boxes = [each.bounding_box() for each in page.locator(".task").all()]
        left, right = min(box["x"] for box in boxes), max(box["x"] + box["width"] for box in boxes)
        return (left, right - left) == pytest.approx((card["x"], card["width"]), abs=1)

    until(fills_the_card)
    expect(page.locator("#tokens-card")).to_be_hidden()
    press(page, "Grid")
    expect(task(page, "T12").locator(".id")).to_be_visible()

    task(page, "T2").click()
    press(page, "Pause task")
    becomes(page, "T2", "paused")
    expect(page.locator("#panel-state")).to_have_text("paused")
    expect(button(page, "1 paused")).to_be_visible()
    press(page, "Resume")
    becomes(page, "T2", "waiting")


@pytest.mark.exhaustive
def test_an_address_with_an_unknown_run_or_task_has_a_way_back(repo, dash, page):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1", "--check", "true")

    page.goto(f"{dash.url}#run=r-404")
    expect(page.locator("#no-run")).to_contain_text("r-404")
    expect(page.locator("#offline")).to_be_hidden()
    page.get_by_role("link", name="Go to what needs you").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()

    page.goto(f"{dash.url}#task=T404")
    expect(page.get_by_role("tabpanel")).to_contain_text("No task, attempt or run named T404")


@pytest.mark.exhaustive
def test_a_thousand_tasks_by_keyboard_on_a_narrow_screen_in_both_themes(repo, page):
    lines = (
        f"- [ ] T{n} [P] Task {n}\n" + f"## Phase {n}\n" * (n % 100 == 0) for n in range(1, 1001)
    )
    repo.plan("## Phase 0", "".join(lines))
    repo.worker(f"[ $T = T1 ] || await never; report '{ASKS}'")
    repo.agentkit("run", "--all", "--detach", "-j", "1")
    open_latest_run(page)
    expect(page.locator(".task")).to_have_count(1000)
    keys = page.keyboard

    becomes(page, "T2", "running")
    keys.press("?")
    keys.type("half an ans")
    repo.agentkit("cancel", "T2")
    becomes(page, "T3", "running")
    expect(page.locator("input:focus")).to_have_value("half an ans")

    task(page, "T1").focus()
    keys.press("ArrowRight")
    expect(task(page, "T2")).to_be_focused()
    keys.press("End")
    keys.press("Enter")
    expect(page.locator("#panel-id")).to_have_text("T1000")
    keys.press("k")
    expect(page.locator("#panel-id")).to_have_text("T999")
    keys.press("Escape")
    expect(task(page, "T999")).to_be_focused()
    press(page, "Graph")
    corners = page.evaluate(
        "[...document.querySelectorAll('.task')].map(t => [t.offsetLeft, t.offsetTop])"
    )
    assert len(set(map(tuple, corners))) == 1000

    press(page, "List")
    page.set_viewport_size(PHONE)
    keys.press("/")
    keys.type("task 777")
    expect(page.locator(".task:visible")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    keys.press("Enter")
    keys.press("Enter")
    expect(page.locator("#panel-id")).to_have_text("T777")
    assert page.locator("#panel").bounding_box()["width"] == 360

    expect(page.locator("#panel")).to_have_css("background-color", "rgb(255, 255, 255)")
    keys.press("Escape")
    page.locator("#theme").click()
    expect(page.locator("#panel")).not_to_have_css("background-color", "rgb(255, 255, 255)")
