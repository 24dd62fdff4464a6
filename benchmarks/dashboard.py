"""How long after a task lands the page has drawn that, in a small run and a large one."""

import json
import os
import random
import statistics
import tempfile
from pathlib import Path

from tests.support.dashboard import Dashboard
from tests.support.dashboard_page import CHROMIUM, launch
from tests.support.repo import Repo

_LANDINGS = 15
_STOPWATCH = """() => {
  window.drawn = {};
  const note = ({ target }) => {
    if (target.dataset.state !== "landed") return;
    requestAnimationFrame(() => setTimeout(() => (drawn[target.value] = Date.now() / 1000)));
  };
  new MutationObserver((changes) => changes.forEach(note))
    .observe(document.getElementById("tasks"), { subtree: true, attributeFilter: ["data-state"] });
}"""


def _lags(repo, page, tasks):
    repo.plan(*(f"- [ ] T{n} [P] Task number {n}" for n in range(tasks)))
    repo.worker("until [ -e $NOTES/$T ]; do sleep 0.2; done; touch $T")
    run = repo.agentkit("run", "--all", "--detach").json["run"]
    page.goto(f"{Dashboard(repo).url}#run={run}")
    page.wait_for_selector(".task")
    page.evaluate(_STOPWATCH)
    for n in range(_LANDINGS):
        page.wait_for_timeout(random.uniform(200, 800))  # out of step with the page's polling
        repo.note(f"T{n}")
        page.wait_for_selector(f'.task[value="T{n}"][data-state="landed"]')
    page.wait_for_timeout(1000)
    drawn = page.evaluate("drawn")
    events = map(json.loads, repo.plain("events").out.splitlines())
    return [drawn[e["task"]] - e["time"] for e in events if e["state"] == "landed"]


def main():
    if not CHROMIUM.exists():
        print("  skipped: it needs tests/install-browser")
        return
    for tasks in (20, 1000):
        with tempfile.TemporaryDirectory() as base, launch("chromium") as browser:
            repo = Repo(Path(base)).init()
            try:
                lags = _lags(repo, browser.new_page(), tasks)
            finally:
                repo.kill_everything()
        figures = f"median {statistics.median(lags):.2f} s, at most {max(lags):.2f} s"
        print(f"  {tasks:5,} tasks  {figures}  (load {os.getloadavg()[0]:.1f})")
