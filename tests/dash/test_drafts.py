"""Text that the user has typed is never lost, and never dropped without a word."""

import pytest

from tests.support.dashboard import ASKS, Dashboard
from tests.support.dashboard_page import becomes, expect, item, open_latest_run, press
from tests.support.scripts import WRITE


def test_drafts_outlast_a_new_run_a_reload_and_a_restart(repo, dash, page):
    repo.plan("- [ ] T1 [P] Ask", "- [ ] T2 [P] Write")
    repo.worker(f"""case $T in T1) report '{ASKS}';; *) {WRITE};; esac""")
    repo.agentkit("run", "--all", "--no-land", exits=1)
    answer, note = page.get_by_label("Your answer to T1"), page.get_by_label("Message to the")
    press(item(page, "T2"), "Review")
    note.fill("half a note")
    answer.fill("half an answer")

    def assert_drafts_are_shown():
        expect(answer).to_have_value("half an answer")
        expect(note).to_have_value("half a note")
        expect(page.locator("#panel-id")).to_have_text("T2")

    repo.agentkit("run", "--prompt", "Something else")
    expect(page.locator(".run")).to_have_count(2)
    expect(answer).to_be_focused()
    assert_drafts_are_shown()

    page.reload()
    assert_drafts_are_shown()

    dash.process.kill()
    dash.process.wait()
    restarted = Dashboard(repo, dash.port)
    press(page.locator("#offline"), "Reconnect")
    page.get_by_label("The dashboard's new address").fill(restarted.url)
    press(page, "Open the dashboard")
    assert_drafts_are_shown()


@pytest.mark.exhaustive
def test_the_view_of_a_run_stays_when_another_starts(repo, page):
    repo.plan("- [ ] T1 Ask").worker(f"report '{ASKS}'").agentkit("run", "T1", exits=1)
    open_latest_run(page)
    answer = page.locator("#run").get_by_label("Your answer to T1")
    answer.fill("half an answer")

    repo.agentkit("run", "--prompt", "Something else", exits=1)

    expect(page.locator(".run")).to_have_count(2)
    becomes(page, "T1", "asking")
    expect(answer).to_be_focused()
    expect(answer).to_have_value("half an answer")


@pytest.mark.exhaustive
def test_a_draft_outlasts_its_question_and_a_sent_one_is_deleted(repo, page):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two")
    repo.worker(f"""case $BRIEF in *"user answers"*) {WRITE};; *) report '{ASKS}';; esac""")
    repo.agentkit("run", "--all", exits=1)
    page.get_by_label("Your answer to T1").fill("my long reasoning")
    page.get_by_label("Your answer to T2").fill("in a file")

    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_have_count(1)
    repo.agentkit("answer", "T1", "SQLite")

    expect(page.locator(".question")).to_have_count(0)
    expect(page.locator(".draft textarea")).to_have_value("my long reasoning")
    press(page, "Delete")
    expect(page.locator("#unsent")).to_be_hidden()


@pytest.mark.exhaustive
def test_redo_asks_for_a_note_and_accept_says_that_it_sends_none(repo, page):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1", "--no-land")
    panel = page.locator("#panel")
    press(item(page, "T1"), "Review")

    press(panel, "Redo with note")
    expect(panel.get_by_role("alert")).to_contain_text("Say what the worker should do differently")
    page.keyboard.type("use tabs")
    press(panel, "Accept and land")
    expect(page.locator("#confirm")).to_contain_text("Your note will not be sent")
    page.locator("#confirm-yes").click()

    expect(page.locator("#panel-state")).to_have_text("landed")
    page.keyboard.press("Escape")
    expect(page.locator(".draft textarea")).to_have_value("use tabs")


@pytest.mark.exhaustive
@pytest.mark.parametrize("view", ["list", "run"])
def test_typing_continues_when_the_question_is_answered_elsewhere(repo, page, view):
    repo.plan("- [ ] T1 One")
    repo.worker(f"""case $BRIEF in *"user answers"*) await never;; esac; report '{ASKS}'""")
    repo.agentkit("run", "T1", exits=1)
    if view == "run":
        open_latest_run(page)
    page.locator(".question input:visible").fill("keep ")

    repo.agentkit("answer", "T1", "SQLite")
    expect(page.locator(".draft textarea")).to_be_focused()
    page.keyboard.type("just kidding")

    expect(page.locator(".draft textarea")).to_have_value("keep just kidding")


@pytest.mark.exhaustive
def test_a_draft_never_shows_under_another_question(repo, page):
    second = ASKS.replace("Which store?", "Drop the table?")
    repo.plan("- [ ] T1 One")
    repo.worker(
        f"""case $BRIEF in *"user answers"*) report '{second}';; *) report '{ASKS}';; esac"""
    )
    for branch in ("x", "y"):
        repo.agentkit("run", "T1", "--onto", branch, exits=1)
    fields, panel = page.locator("#groups .question input"), page.locator("#panel")
    page.locator(".task-link").first.click()

    page.locator("#message").fill("yes, go ahead")
    expect(fields.first).to_have_value("yes, go ahead")
    expect(fields.last).to_have_value("")
    press(panel, "PostgreSQL")

    expect(panel.locator(".question h3")).to_have_text("Drop the table?")
    expect(page.locator("#message")).to_have_value("")
