"""The options, markers and fixtures that every test can use."""

import os
import re
import signal
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from agentkit.hosts.sandbox import temp_folder
from tests.support.fork_server import ForkServer
from tests.support.repo import Repo

_INSTALLER = re.compile(r"tests/install-[a-z-]+")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run what is too slow for every run")


def stop_passing_on_ignored_signals():
    """Replace an ignored SIGINT or SIGHUP, as under `nohup` or `&`, with an empty handler.

    The commands under test would inherit an ignored signal, but they do not inherit a handler.
    """
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_configure(config):
    stop_passing_on_ignored_signals()
    config.addinivalue_line("markers", "exhaustive: too slow for every run, so it needs --all")
    config.addinivalue_line("markers", "sampled(n): only every nth case runs without --all")


def pytest_collection_modifyitems(config, items):
    """Without `--all`, deselect the exhaustive tests and most cases of the sampled ones."""
    if config.getoption("--all"):
        return
    cases_seen = Counter()
    kept, deselected = [], []
    for item in items:
        test = (item.path, item.originalname)
        sampled = item.get_closest_marker("sampled")
        is_in_sample = not sampled or cases_seen[test] % sampled.args[0] == 0
        cases_seen[test] += 1
        if is_in_sample and not item.get_closest_marker("exhaustive"):
            kept.append(item)
        else:
            deselected.append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = kept


def pytest_sessionfinish(session):
    """List the missing installers for `./dev test`, which runs them and then the tests again."""
    file = os.environ.get("MISSING_INSTALLERS_FILE")
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    is_xdist_worker = hasattr(session.config, "workerinput")
    if file and not is_xdist_worker:
        Path(file).write_text("\n".join(sorted(skips_by_installer(reporter))))


def pytest_terminal_summary(terminalreporter):
    for installer, count in sorted(skips_by_installer(terminalreporter).items()):
        terminalreporter.line(f"{count} skipped for lack of what {installer} installs", yellow=True)


def skips_by_installer(reporter):
    """Count the skipped tests whose reason names one of the scripts `tests/install-*`."""
    counts = Counter()
    for report in reporter.stats.get("skipped", []):
        _, _, reason = report.longrepr
        counts.update(_INSTALLER.findall(reason))
    return counts


@pytest.fixture(scope="session", autouse=True)
def fork_server(request):
    """Run commands in forks, which is faster. `--all` starts the installed program each time."""
    with closing(ForkServer()) as server:
        Repo.fork_server = None if request.config.getoption("--all") else server
        yield


@pytest.fixture
def repo(tmp_path):
    made = Repo(tmp_path.resolve()).init()
    yield made
    made.kill_everything()
    for dispatch_folder in made.path.glob(".git/agentkit/dispatches/*"):
        temp_folder.remove(dispatch_folder)
