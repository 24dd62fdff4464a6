"""The opening view: what needs the user, across runs and branches."""

import json
import re
import shutil

import pytest

from tests.support.dashboard import ASKS
from tests.support.dashboard_page import DESKTOP, PHONE, expect, item, open_latest_run, press
from tests.support.repo import until
from tests.support.scripts import WRITE

pytestmark = pytest.mark.exhaustive

SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, input, textarea, summary")]
  .filter((each) => each.checkVisibility())
  .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 44)
  .map((each) => each.outerHTML)"""


def asks(count):
    questions = [{"question": f"Question {n}?", "options": ["Yes", "No"]} for n in range(count)]
    return json.dumps({"decision": "ask", "summary": "Stuck.", "questions": questions})


def assert_fits_a_phone(page):
    assert page.evaluate(SMALL_TARGETS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_list_covers_every_run_and_empties_as_the_user_acts(repo, page, size):
    page.set_viewport_size(size)
    titles = {"T1": "Stub", "T2": "Fail", "T3": "Hold", "T4": "Ask", "T5": "Land"}
    repo.plan(*(f"- [ ] {name} [P] {title}" for name, title in titles.items()))
    repo.settings(run={"checks": ["true"], "attempts": 1}).worker(
        f"""case $T$BRIEF in
        *Linger*) await never;;
        *"user answers"*) ;;
        T1*) echo '# TODO: finish' > stub.py;;
        T2*) [ -e $NOTES/fixed ] || exit 1;;
        T4*) report '{ASKS}'; exit;;
        esac; {WRITE}"""
    )
    repo.agentkit("run", "T1", "T2", "T4", exits=1)
    repo.agentkit("run", "T3", "--no-land")
    repo.agentkit("run", "T5", "--onto", "night")
    for prompt in ("Linger here", "Linger there"):
        repo.agentkit("run", "--prompt", prompt, "--detach")

    expect(page.locator("#groups .task-link .id")).to_have_text(["T4", "T3", "T2", "T1"])
    expect(page).to_have_title(re.compile("^1 question · 1 held · 1 failed · 1 flagged"))
    expect(item(page, "T1")).to_contain_text("left a TODO or a stub")
    expect(item(page, "T1")).to_contain_text("stub.py")
    expect(page.locator("#rest")).to_contain_text("git merge night")
    expect(page.locator("#rest")).to_contain_text("2 in progress")
    expect(page.locator(".run")).to_have_count(5)

    press(page, "Cancel all", confirm=True)
    expect(page.locator('.item[data-state="cancelled"]')).to_have_count(2)
    repo.note("fixed")
    for name, label in {"T1": "Accept", "T2": "Resume", "T3": "Accept and land"}.items():
        press(item(page, name), label)
        expect(item(page, name)).to_have_count(0)
    press(page, "PostgreSQL")
    expect(page.locator(".question")).to_have_count(0)
    until(lambda: len(repo.subjects()) == 4)


def test_tasks_that_are_alike_are_folded_and_do_not_bury_the_rest(repo, page):
    repo.plan(*(f"- [ ] T{n} [P] Task {n}" for n in range(1, 12)))
    repo.worker(f"case $T in T1) echo '# TODO: finish' > stub.py;; esac; {WRITE}")
    repo.agentkit("run", *(f"T{n}" for n in range(1, 8)))
    repo.agentkit("run", "--all", "--no-land")
    folds = page.locator(".alike > summary")

    expect(folds.locator(".pill")).to_have_text(["4 tasks held", "6 tasks landed"])
    expect(page.locator(".item .id")).to_have_text(["T1"])
    expect(page.locator("#attention-count")).to_have_text("5")
    folds.last.click()
    expect(page.locator(".item")).to_have_count(7)


def test_thirteen_questions_are_counted_and_reachable_on_a_phone(repo, page):
    page.set_viewport_size(PHONE)
    repo.plan("- [ ] T1 [P] Ask", "- [ ] T2 [P] Write")
    repo.worker(f"case $T in T1) report '{asks(13)}';; *) {WRITE};; esac")
    repo.agentkit("run", "--all", "--no-land", exits=1)

    expect(page.locator("#attention-counts")).to_contain_text("13 questions")
    expect(page.locator(".run")).to_have_count(1)
    assert_fits_a_phone(page)
    press(page.locator(".question").nth(12), "No")
    expect(page.locator("#attention-counts")).to_contain_text("12 questions")
    press(item(page, "T2"), "Review")
    expect(page.locator(".file")).to_have_count(1)
    assert_fits_a_phone(page)

    page.locator("#close").click()
    open_latest_run(page)
    expect(page.locator("#run-questions h2")).to_have_text("12 questions")
    for layout in ("List", "Grid", "Graph"):
        press(page, layout)
        assert_fits_a_phone(page)


def test_the_panel_shows_every_question_and_a_reply_answers(repo, page):
    repo.plan("- [ ] T1 Ask")
    repo.worker(f"""case $BRIEF in *"user answers"*) {WRITE};; *) report '{asks(3)}';; esac""")
    repo.agentkit("run", "T1", exits=1)
    panel = page.locator("#panel")
    page.locator(".question .task-link").first.click()

    expect(panel.locator(".question h3")).to_have_text([f"Question {n}?" for n in range(3)])
    press(panel.locator(".question").nth(1), "Yes")
    expect(panel.locator(".question")).to_have_count(2)
    page.get_by_label("Message to the worker").fill("as you like")
    press(panel, "Answer all 2")

    expect(page.locator("#panel-state")).to_have_text("landed")
    answers = repo.agentkit("show", "T1").json["answers"]
    assert [answer["text"] for answer in answers] == ["Yes", "as you like", "as you like"]


def test_hints_and_errors_name_buttons_and_only_the_last_toast_shows(repo, page):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1", "- [ ] T3 Fail — check: false")
    repo.worker(WRITE).agentkit("run", "--all", "--no-land", "--attempts", "1", exits=1)
    panel, toasts = page.locator("#panel"), page.locator(".toast")

    for name, hint in {"T3": "“Resume” tries again", "T1": "“Accept and land” lands"}.items():
        press(item(page, name), "Review")
        expect(panel).to_contain_text(hint)
        assert not re.search("`|agentkit [a-z]", page.locator("body").inner_text())
    for _ in range(2):
        press(panel, "Discard", confirm=True)
        expect(panel.locator("[aria-busy]")).to_have_count(0)
        expect(toasts).to_have_text([re.compile("Cannot discard T1")])


def test_a_task_that_waits_for_a_missing_program_is_resumed_from_the_list(repo, page):
    program = repo.base / "agent"
    program.write_text('#!/bin/sh\ntouch "$AGENTKIT_TASK"; [ -e "$NOTES/back" ] || rm "$0"\n')
    program.chmod(0o755)
    saved = shutil.copy(program, repo.base / "saved")
    repo.settings(run={"provider": "own"}, providers={"own": {"command": [str(program)]}})
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").unconfined().agentkit("run", "--all", exits=1)
    shutil.copy(saved, program)
    repo.note("back")

    press(item(page, "T2"), "Resume run")

    until(lambda: len(repo.subjects()) == 2)


@pytest.mark.exhaustive
def test_a_paused_run_and_a_workers_own_words_reach_the_panel(repo, page):
    said = "Run `agentkit cancel Z9` first"
    blocked = json.dumps({"decision": "blocked", "summary": "No.", "blocked_reason": said})
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two")
    repo.worker(f"[ $T = T2 ] && touch two && exit; note began; await go; report '{blocked}'")
    repo.agentkit("run", "--all", "--detach", "-j", "1")
    repo.await_note("began")
    repo.agentkit("pause")
    repo.note("go")

    expect(item(page, "T1")).to_contain_text("Run agentkit cancel Z9 first")
    press(item(page, "T2"), "Open")
    expect(page.locator("#panel-state")).to_have_text("paused")
    press(page.locator("#panel"), "Resume run")
    expect(page.locator("#panel-state")).to_have_text("landed")
    page.get_by_role("link", name="T1 One, and 1 more task").click()
    expect(page.locator("#board")).to_contain_text("Run agentkit cancel Z9 first")
