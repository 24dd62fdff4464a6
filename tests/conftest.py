import signal
from collections import Counter

import pytest

from tests.support.repo import Repo


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run what is too slow for every run")


def stop_passing_on_ignored_signals():
    """`nohup` and `&` ignore these. Commands inherit that, but they do not inherit a handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_configure(config):
    stop_passing_on_ignored_signals()
    config.addinivalue_line("markers", "exhaustive: too slow for every run, so it needs --all")
    config.addinivalue_line("markers", "sampled(n): only every nth case runs without --all")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    seen, kept, left_out = Counter(), [], []
    for item in items:
        test = (item.path, item.originalname)
        sampled = item.get_closest_marker("sampled")
        is_due = not sampled or seen[test] % sampled.args[0] == 0
        seen[test] += 1
        (kept if is_due and not item.get_closest_marker("exhaustive") else left_out).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


@pytest.fixture
def repo(tmp_path):
    made = Repo(tmp_path.resolve()).init()
    yield made
    made.kill_everything()
