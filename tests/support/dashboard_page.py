"""The dashboard's page in a real browser, and the steps that a user takes on it."""

import os
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.repo import PROJECT

CHROMIUM = PROJECT / ".tools/browser/chromium"
DESKTOP = {"width": 1400, "height": 900}
PHONE = {"width": 360, "height": 700}
_FIREFOX_PLACES = (
    PROJECT / ".tools/firefox/bin/firefox",
    Path("/usr/bin/firefox-esr"),
    Path("/usr/bin/firefox"),
    Path("/Applications/Firefox.app/Contents/MacOS/firefox"),
)
FIREFOX = next((place for place in _FIREFOX_PLACES if place.exists()), None)
# `./dev` installs Playwright with Chromium, so nothing imports it before a test runs.
_HAS_PLAYWRIGHT = find_spec("playwright") is not None

needs_chromium = pytest.mark.skipif(
    not (_HAS_PLAYWRIGHT and CHROMIUM.exists()), reason="needs tests/install-browser"
)
needs_firefox = pytest.mark.skipif(
    not (_HAS_PLAYWRIGHT and FIREFOX),
    reason="needs Playwright and Firefox: the machine's own, or conda-forge's in .tools/firefox",
)

# The page ignores a click that comes too soon, by `performance.now`. Here that clock moves only
# with clicks, so no test depends on the machine's speed.
_CLICK_CLOCK = """{
  let now = 0;
  performance.now = () => now;
  window.msBeforeClick = 5000;
  addEventListener("click", () => (now += window.msBeforeClick), { capture: true });
}"""


@contextmanager
def launch(name):
    """Start `chromium` or `firefox`."""
    from playwright.sync_api import sync_playwright

    options = {
        "chromium": {"executable_path": CHROMIUM, "args": ["--disable-gpu"]},
        "firefox": {"executable_path": FIREFOX, "channel": "moz-firefox"},  # a stock build
    }[name]
    with sync_playwright() as playwright:
        browser = getattr(playwright, name).launch(env=dict(os.environ), **options)
        with closing(browser):
            yield browser


def new_page(browser, **options):
    page = browser.new_page(**{"viewport": DESKTOP, **options})
    page.set_default_timeout(90_000)
    page.add_init_script(_CLICK_CLOCK)
    return page


@contextmanager
def hurried(page, milliseconds):
    """In this block, the page takes each click to come that long after the one before."""
    usual = page.evaluate("window.msBeforeClick")
    page.evaluate("ms => { window.msBeforeClick = ms }", milliseconds)
    yield
    page.evaluate("ms => { window.msBeforeClick = ms }", usual)


def expect(actual):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=90_000)
    return sync_api.expect(actual)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(within, name, *, confirm=False):
    """Click a button of a page, or of a part of one."""
    pressed = button(within, name)
    pressed.click()
    if confirm:
        pressed.page.locator("#confirm-yes").click()


def open_latest_run(page):
    page.get_by_role("link", name="Latest run").click()


def item(page, name):
    """Return a task's row in the list of what needs the user."""
    return page.locator(f'.item:has(.task-link[value$=":{name}"])')


def task(page, name):
    """Return a task's button in the view of a run."""
    return page.locator(f'.task[value="{name}"]')


def becomes(page, name, state):
    expect(task(page, name)).to_have_attribute("data-state", state)
