"""A double click, a double tap or a repeated Enter is one action."""

import pytest

from tests.support.dashboard import ASKS
from tests.support.dashboard_page import (
    PHONE,
    button,
    expect,
    hurried,
    item,
    new_page,
    open_latest_run,
    press,
)
from tests.support.scripts import WRITE


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def record_actions(page):
    """Return a function that lists the actions which the page has sent from now on."""
    page.evaluate("""() => {
      const send = fetch;
      window.sent = [];
      window.fetch = (path, options) => {
        if (options.method === "POST") sent.push(path.replace("/api/", ""));
        return send(path, options);
      };
    }""")
    return lambda: page.evaluate("sent")


def click_again(page, element):
    """Click `element` as the second click of a quick double click, and then of a slow one."""
    for milliseconds in (150, 500):
        with hurried(page, milliseconds):
            element.click()


def start_asking(repo, count):
    repo.plan(*(f"- [ ] T{n} [P] Task {n}" for n in range(1, count + 1)))
    repo.worker(f"""case $BRIEF in *"user answers"*) await never;; esac; report '{ASKS}'""")
    repo.agentkit("run", "--all", exits=1)


def test_the_second_click_neither_answers_the_next_question_nor_accepts_the_next_task(repo, page):
    repo.plan(*(f"- [ ] T{n} [P] Task {n}" for n in range(1, 5)))
    repo.worker(
        f"""case $T$BRIEF in *"user answers"*) await never;; T[12]*) report '{ASKS}';;
        *) {WRITE}; echo "# TODO: finish" >> $T.py;; esac"""
    ).agentkit("run", "--all", "--check", "true", exits=1)
    sent, questions = record_actions(page), page.locator(".question")
    expect(questions).to_have_count(2)

    press(questions.first, "PostgreSQL")
    expect(questions).to_have_count(1)
    click_again(page, button(questions, "PostgreSQL"))
    assert sent() == ["answer"]

    page.locator("#review").click()
    expect(page.locator("#panel-id")).to_have_text("T2")
    page.keyboard.press("j")
    panel = page.locator("#panel")
    expect(panel).to_contain_text("T3.py")
    press(panel, "Accept")
    expect(panel).to_contain_text("T4.py")
    click_again(page, button(panel, "Accept"))
    assert sent() == ["answer", "accept"]

    press(panel, "Accept")
    assert sent() == ["answer", "accept", "accept"]


@pytest.mark.exhaustive
def test_the_second_click_neither_resumes_nor_confirms(repo, page):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker("note began; await never")
    repo.agentkit("run", "--all", "--detach")
    repo.await_note("began")
    open_latest_run(page)
    sent = record_actions(page)

    press(page, "Pause")
    click_again(page, button(page, "Resume run"))
    press(page, "Cancel run")
    click_again(page, page.locator("#confirm-yes"))

    expect(page.locator("#confirm")).to_be_visible()
    assert sent() == ["pause"]


@pytest.mark.exhaustive
def test_a_repeated_enter_sends_one_message(repo, page):
    start_asking(repo, 2)
    sent, fields = record_actions(page), page.locator(".question input")
    fields.first.fill("in a file")
    fields.last.fill("in memory")

    fields.first.press("Enter")
    expect(fields).to_have_count(1)
    with hurried(page, 300):
        fields.press("Enter")
    assert sent() == ["answer"]
    expect(fields).to_have_value("in memory")


@pytest.mark.exhaustive
def test_a_click_on_a_button_that_has_just_slid_under_the_pointer_does_nothing(repo, page):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker(WRITE)
    repo.agentkit("run", "--all", "--no-land")
    sent = record_actions(page)
    expect(page.locator(".item")).to_have_count(2)
    page.locator("#repository").click()  # time passes
    aimed_at = middle(button(item(page, "T1"), "Accept and land"))

    repo.agentkit("discard", "T1")
    expect(item(page, "T1")).to_have_count(0)
    with hurried(page, 200):
        page.mouse.click(*aimed_at)

    expect(page.locator("#toasts")).to_contain_text("nothing was done")
    assert sent() == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # stock Firefox cannot be tapped
def test_a_double_tap_answers_one_question(repo, dash, browser):
    start_asking(repo, 2)
    page = new_page(browser, viewport=PHONE, has_touch=True, is_mobile=True)
    page.goto(dash.url)
    sent, options = record_actions(page), button(page, "PostgreSQL")

    options.first.tap()
    expect(options).to_have_count(1)
    with hurried(page, 300):
        options.tap()

    assert sent() == ["answer"]
    page.close()
