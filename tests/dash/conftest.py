"""Each test of the page runs in Chromium, and with `--all` in Firefox too."""

import pytest

from tests.support.dashboard import Dashboard
from tests.support.dashboard_page import launch, needs_chromium, needs_firefox, new_page

BROWSERS = [
    pytest.param("chromium", marks=needs_chromium),
    pytest.param("firefox", marks=[needs_firefox, pytest.mark.exhaustive]),
]


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with launch(request.param) as launched:
        yield launched


@pytest.fixture
def dash(repo):
    return Dashboard(repo)


@pytest.fixture
def page(browser, dash):
    """It fails its test if it throws, breaks the content policy, or asks any other server."""
    opened = new_page(browser)
    faults, asked = [], []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
    opened.on("request", lambda request: asked.append(request.url))
    opened.goto(dash.url)
    yield opened
    opened.close()
    assert not faults
    assert all(url.startswith(f"http://127.0.0.1:{dash.port}/") for url in asked)
