"""The page, in a real Chromium, against live runs."""

import json
import os
import re
import signal

import pytest

from tests.support.dashboard import ASKS, Dashboard, chromium, expect, has_browser
from tests.support.model_server import TOKENS_PER_REPLY
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import KEY
from tests.support.scripts import UNCHANGED

pytestmark = pytest.mark.skipif(not has_browser(), reason="needs tests/install-browser")

MARKUP = "<img src=x onerror=alert(1)><b id=made>&amp;"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def dash(repo):
    return Dashboard(repo)


@pytest.fixture
def page(browser, dash):
    """It fails its test if it throws, breaks the content policy, or asks any other server."""
    opened = browser.new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    opened.set_default_timeout(90_000)
    faults, asked = [], []
    opened.on("pageerror", faults.append)
    opened.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
    opened.on("request", lambda request: asked.append(request.url))
    opened.goto(dash.url)
    yield opened
    opened.close()
    assert not faults
    assert all(url.startswith(f"http://127.0.0.1:{dash.port}/") for url in asked)


def task(page, name):
    return page.locator(f'.task[value="{name}"]')


def becomes(page, name, state):
    expect(task(page, name)).to_have_attribute("data-state", state)


def press(page, name, *, confirm=False):
    page.get_by_role("button", name=name, exact=True).click()
    if confirm:
        page.locator("#confirm-yes").click()


@pytest.mark.exhaustive
def test_an_unchanged_task_is_marked_on_the_board_and_in_its_panel(repo, page):
    repo.plan("- [ ] T1 Checkpoint — check: true").worker(UNCHANGED).agentkit("run", "T1")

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
    expect(page.locator(".question h2")).to_have_text(f"Which {MARKUP}?")
    expect(page).to_have_title(re.compile("^1 question"))
    page.get_by_label("Your answer to T1").fill("in a file")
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

    press(page, "Pause")
    expect(page.locator("#run-state")).to_have_text("paused")
    task(page, "T1").click()
    page.get_by_label("Message to the worker").fill("use tabs")
    press(page, "Send")
    expect(page.get_by_role("tabpanel")).to_contain_text("use tabs")
    repo.note("go-T1")
    repo.note("go-T2")
    press(page, "Resume")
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
    press(page, "Land 1 held task")
    becomes(page, "T1", "landed")
    assert "use tabs" in repo.read("T1.txt")


@pytest.mark.exhaustive
def test_a_review_goes_from_task_to_task(repo, page):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two", "- [ ] T3 Three")
    repo.worker('case $BRIEF in *French*) echo bonjour;; *) echo "hello";; esac > $T.txt')
    repo.agentkit("run", "--all")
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

    becomes(page, "T1", "landed")
    expect(page.locator("#providers")).to_have_text(f"codex {TOKENS_PER_REPLY}")
    expect(page.locator(".spender")).to_have_text(f"T1{ended.tokens}")
    expect(page.locator(f'.span[title^="{reviewer["id"]}: working"]')).to_have_count(1)
    task(page, "T1").click()
    press(page, f"{reviewer['id']} done")
    expect(page.get_by_role("tabpanel")).to_contain_text(f"hello.txt:1Terse {MARKUP}")
    expect(page.locator("#task-actions button")).to_have_count(0)


@pytest.mark.exhaustive
def test_a_stuck_or_dead_supervisor_and_a_lost_server_are_plain_to_see(repo, dash, page):
    repo.plan("- [ ] T1 One").worker("note began; await go; touch x")
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("began")
    alarms = page.locator("#alarms")

    os.kill(started["supervisor_pid"], signal.SIGSTOP)
    os.utime(repo.path / ".git/agentkit/runs" / started["run"] / "heartbeat", (0, 0))
    expect(alarms).to_contain_text("The run's process is not responding")
    os.kill(started["supervisor_pid"], signal.SIGKILL)
    expect(alarms).to_contain_text("The run's process has died")
    becomes(page, "T1", "interrupted")
    repo.note("go")
    press(page, "Resume")
    becomes(page, "T1", "landed")
    expect(alarms).to_be_hidden()

    dash.process.kill()
    expect(page.locator("#offline")).to_contain_text("This page is not updating")


@pytest.mark.exhaustive
def test_a_thousand_tasks_by_keyboard_on_a_narrow_screen_in_both_themes(repo, page):
    lines = (
        f"- [ ] T{n} [P] Task {n}\n" + f"## Phase {n}\n" * (n % 100 == 0) for n in range(1, 1001)
    )
    repo.plan("## Phase 0", "".join(lines))
    repo.worker(f"[ $T = T1 ] || await never; report '{ASKS}'")
    repo.agentkit("run", "--all", "--detach", "-j", "1")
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
    page.set_viewport_size({"width": 360, "height": 700})
    keys.press("/")
    keys.type("task 777")
    expect(page.locator(".task:visible")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    keys.press("Enter")
    keys.press("Enter")
    expect(page.locator("#panel-id")).to_have_text("T777")
    assert page.locator("#panel").bounding_box()["width"] == 360

    expect(page.locator("#panel")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("#panel")).not_to_have_css("background-color", "rgb(255, 255, 255)")
