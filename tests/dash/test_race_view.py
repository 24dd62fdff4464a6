"""A race in the dashboard: its entrants side by side, and landing one of them."""

import json
import re

import pytest

from tests.support.dashboard_page import (
    PHONE,
    button,
    expect,
    hurried,
    item,
    open_latest_run,
    press,
    task,
)
from tests.support.races import (
    LONGER,
    RIGHT,
    WRONG,
    asks,
    picks,
    providers,
    racing,
    states,
    with_judge,
)
from tests.support.repo import KEY, until
from tests.support.scripts import RUN_TESTS

MARKUP = "<img src=x onerror=alert(1)><b id=made>&amp;"


def hold_race(repo, **scripts):
    return racing(repo, **scripts).agentkit("run", "T1", "--no-land").task("T1")


def column(page, number):
    return page.get_by_role("article", name=f"Entrant {number}")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def hunks(dash, query):
    return "".join(file["hunks"] for file in dash.get(f"/api/diff?{query}").json["files"])


def seen_now(dash):
    shown = dash.get("/api/task?task=T1").json
    return {f"{shown['run']}:T1": shown["ended"]}


def test_a_held_race_is_compared_from_the_list_and_another_entrant_lands(repo, page):
    report = json.dumps({"decision": "done", "summary": f"{MARKUP} {KEY}"})
    beta = f"{LONGER}; echo '{MARKUP}' >>answer.txt; report '{report}'"
    diffs = []
    page.on("request", lambda request: "entrant=" in request.url and diffs.append(request.url))
    hold_race(repo, alpha=RIGHT, beta=beta, gamma=f"{WRONG}; echo {KEY} >key")
    press(item(page, "T1"), "Review")
    expect(page.get_by_role("tabpanel")).to_contain_text("Entrant 1 won")
    assert not diffs

    press(item(page, "T1"), "Compare 3 entrants")
    winner, loser, failed = (column(page, number) for number in (1, 2, 3))
    expect(winner.locator("header")).to_contain_text("★ winnerheldalpha1 file +1 −0")
    expect(loser.locator("header")).to_contain_text("passedbeta1 file +3 −0")
    expect(loser.locator(".added")).to_have_text(["+right", "+and more", f"+{MARKUP}"])
    expect(loser.locator(".report")).to_contain_text(MARKUP)
    expect(failed).to_contain_text("Failure: ")
    expect(failed.locator(".work")).not_to_be_empty()
    expect(failed.get_by_role("button")).to_have_count(0)
    assert len({each.bounding_box()["y"] for each in (winner, loser, failed)}) == 1
    assert page.locator("#made, img[src=x]").count() == 0
    assert KEY not in page.content()

    press(loser, "Land entrant 2")
    expect(page.get_by_role("dialog")).to_contain_text("in place of entrant 1")
    with hurried(page, 150):
        page.locator("#confirm-yes").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.locator("#confirm-yes").click()

    expect(loser.locator("header")).to_contain_text("★ winnerlanded")
    expect(page.locator(".entrant button")).to_have_count(0)
    assert repo.read("answer.txt") == f"right\nand more\n{MARKUP}\n"


@pytest.mark.exhaustive
def test_every_tab_and_the_timeline_follow_an_open_race(repo, page):
    racing(repo, alpha=f"echo alpha speaks; {RIGHT}", beta=f"echo beta speaks; await go; {LONGER}")
    repo.agentkit("run", "T1", "--detach")
    open_latest_run(page)
    page.locator('.span[title^="T1 entrant 2: working"]').click()

    expect(column(page, 1).locator(".added")).to_have_text(["+right"])
    expect(column(page, 1).locator("header")).to_contain_text("passed")
    expect(column(page, 2).locator("header")).to_contain_text("running")
    expect(page.locator(".entrant button")).to_have_count(0)
    expect(page.locator('.span[title^="T1:"]')).to_have_count(0)
    for tab, text in {
        "summary": "The race has no winner yet",
        "diff": "The race has no winner yet",
        "checks": "The race has no winner yet",
        "log": re.compile(r"entrant 1 \(alpha\).*alpha speaks.*entrant 2.*beta speaks", re.DOTALL),
        "brief": re.compile(r"entrant 1.*# Task T1.*entrant 2.*# Task T1", re.DOTALL),
        "envelopes": "no envelopes yet",
    }.items():
        expect(open_tab(page, tab)).to_contain_text(text)
        expect(page.get_by_role("tabpanel")).not_to_contain_text("has not started")

    body = open_tab(page, "diff")
    repo.note("go")
    expect(body.locator(".added")).to_have_text(["+right"])
    lane = page.locator(".lane", has=page.locator('.span[title^="T1: choosing"]'))
    expect(lane).to_contain_text("no worktree")


@pytest.mark.exhaustive
def test_each_entrant_has_its_own_cached_diff_and_a_wrong_choice_is_refused(repo, dash):
    hold_race(repo, alpha=RIGHT, beta=WRONG)
    known = {"If_None_Match": dash.get("/api/diff?task=T1&entrant=1").headers["etag"]}

    assert "+wrong" in hunks(dash, "task=T1&entrant=2")
    assert dash.get("/api/diff?task=T1&entrant=1", **known).status == 304
    assert dash.get("/api/diff?task=T1&entrant=2", **known).status == 200
    for number in ("0", "3", "two"):
        assert dash.get(f"/api/diff?task=T1&entrant={number}").refusal == (400, "unknown-entrant")
    assert dash.post("land-entrant", name="T1").refusal == (400, "usage")
    assert dash.post("land-entrant", name="T1", entrant=2).refusal == (409, "not-held")
    assert states(repo.status().task("T1")) == ["held", "failed"]


def test_no_entrant_lands_if_the_task_has_had_a_turn_since_it_was_shown(repo, dash):
    revises = f'{RIGHT}; case $BRIEF in *"say more"*) echo revised >>answer.txt;; esac'
    hold_race(repo, alpha=revises, beta=LONGER)
    seen = seen_now(dash)
    repo.agentkit("send", "T1", "say more")
    repo.agentkit("wait")

    for number in (1, 2):
        refused = dash.post("land-entrant", name="T1", entrant=number, seen=seen)
        assert refused.refusal == (409, "work-changed")
    assert "+revised" in hunks(dash, "task=T1&entrant=1")

    assert dash.post("land-entrant", name="T1", entrant=2, seen=seen_now(dash)).status == 200
    until(lambda: repo.status().states == {"T1": "landed"})
    assert repo.read("answer.txt") == "right\nand more\n"


@pytest.mark.exhaustive
def test_a_race_on_retry_does_not_show_the_first_attempts_diff(repo, dash):
    providers(repo, alpha=f"note racing; await go; {RIGHT}", beta=f"await go; {LONGER}")
    repo.plan("- [ ] T1 Answer").worker(f"echo first try; {WRONG}")
    checks = ["! grep -qs wrong answer.txt"]
    repo.settings(run={"checks": checks, "race_on_retry": ["alpha", "beta"]})
    repo.agentkit("run", "T1", "--detach")
    repo.await_note("racing")

    shown = dash.get("/api/diff?task=T1").json
    assert (shown["files"], shown["is_undecided"]) == ([], True)
    titles = [brief["name"] for brief in dash.get("/api/brief?task=T1").json]
    assert titles[0] == "Attempt 1, turn 1"
    assert "Attempt 2, entrant 1 (alpha), turn 1" in titles


@pytest.mark.exhaustive
def test_an_entrant_whose_question_was_skipped_is_not_drawn_as_asking(repo, dash):
    hold_race(repo, alpha=RIGHT, beta=asks("Which answer?"))

    activities = {span["activity"] for span in dash.get("/api/run").json["spans"]}

    assert activities == {"preparing", "working", "checking", "choosing"}


@pytest.mark.exhaustive
def test_an_entrant_cannot_land_before_its_diff_is_shown(repo, page):
    hold_race(repo, alpha=RIGHT, beta=LONGER)
    page.evaluate("""() => {
      const send = fetch;
      const released = new Promise((resolve) => (window.release = resolve));
      window.fetch = async (path, options) => {
        if (path.includes("entrant=2")) await released;
        return send(path, options);
      };
    }""")
    press(item(page, "T1"), "Compare 2 entrants")

    expect(button(page, "Land entrant 1")).to_be_enabled()
    expect(button(page, "Land entrant 2")).to_have_attribute("disabled", "")
    page.evaluate("release()")
    expect(button(page, "Land entrant 2")).to_be_enabled()


@pytest.mark.exhaustive
def test_the_user_is_told_of_failed_tests_and_of_test_edits_that_landing_approves(repo, page):
    repo.commit({"answer.txt": "old\n", "tests/old.sh": "grep -q old answer.txt\n"})
    adds_test = "echo right >>answer.txt; echo 'grep -q right answer.txt' >tests/new.sh"
    edits_test = f"{RIGHT}; echo true >tests/old.sh"
    racing(repo, RUN_TESTS, alpha=adds_test, beta="echo other >>answer.txt", gamma=edits_test)
    repo.agentkit("run", "T1", "--no-land")
    press(item(page, "T1"), "Compare 3 entrants")

    expect(column(page, 1)).to_contain_text("Passes the other entrants' new tests")
    expect(column(page, 2)).to_contain_text("Fails 1 of the other entrants' new tests")
    press(page, "Land entrant 3")
    expect(page.get_by_role("dialog")).to_contain_text("This approves its edits to the tests.")


@pytest.mark.exhaustive
def test_five_entrants_and_the_judges_reason_are_readable_on_a_phone(repo, page):
    racing(repo, alpha=RIGHT, beta=LONGER, gamma=WRONG, delta=WRONG, omega=RIGHT)
    with_judge(repo, picks("more")).agentkit("run", "T1", "--no-land")
    page.set_viewport_size(PHONE)
    open_latest_run(page)
    task(page, "T1").click()
    press(page.get_by_role("tabpanel"), "Compare 5 entrants")

    expect(button(page, "Land entrant 5")).to_be_enabled()
    button(page, "Land entrant 5").scroll_into_view_if_needed()

    assert PHONE["width"] * 0.7 < column(page, 5).bounding_box()["width"] < PHONE["width"]
    expect(page.get_by_text("The judge chose entrant 2")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


@pytest.mark.exhaustive
def test_a_task_that_was_not_raced_has_no_entrants_tab(repo, page):
    repo.plan("- [ ] T1 One").worker(RIGHT).agentkit("run", "T1", "--no-land")
    press(item(page, "T1"), "Review")
    expect(page.locator("#panel-id")).to_have_text("T1")

    page.get_by_role("tab", name="summary").press("ArrowRight")

    expect(page.get_by_role("tab", name="diff")).to_have_attribute("aria-selected", "true")
    expect(page.get_by_role("tab", name="entrants")).to_have_count(0)
    expect(page.get_by_role("button", name="Compare")).to_have_count(0)
