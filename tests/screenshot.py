"""Takes the README's picture: real Claude Code and Codex work through a plan with a scripted model.

tests/isolate python -m tests.screenshot docs/dashboard.png
"""

import sys
import tempfile
from pathlib import Path

from tests.support import model_server
from tests.support.agents import agent_env
from tests.support.dashboard import Dashboard, chromium
from tests.support.model_server import ModelServer, shell, wait
from tests.support.real import reports
from tests.support.repo import Repo, until

QUESTION = {
    "question": "Should a failed webhook be retried, or only logged?",
    "context": "Retries need a queue table, which the spec does not mention.",
    "options": ["Retry with backoff", "Only log"],
    "recommended": "Retry with backoff",
}
# id, title, provider, dependencies, tool calls, and how its turn ends
TASKS = [
    ("A.1", "Add the invoice schema", "claude", "", 5, "done"),
    ("A.2", "Add a money type", "codex", "", 3, "done"),
    ("A.3", "Load tax rates", "claude", "", 4, "done"),
    ("B.1", "Store invoices", "claude", "A.1", 4, "done"),
    ("B.2", "Compute line totals", "codex", "A.1, A.2", 3, "fails once"),
    ("B.3", "Apply regional tax", "codex", "A.2, A.3", 6, "done"),
    ("B.4", "Convert currencies", "claude", "A.3", 8, "done"),
    ("C.1", "Send payment webhooks", "claude", "B.1", 3, "asks"),
    ("C.2", "Add the REST endpoints", "codex", "B.1, B.2", 5, "goes on"),
    ("C.3", "Render invoices as PDF", "claude", "B.2, B.3", 3, "goes on"),
    ("C.4", "Export to CSV", "codex", "B.4", 2, "is checked"),
    ("D.1", "Email overdue reminders", "claude", "C.1, C.2", 1, "done"),
    ("D.2", "Build the billing page", "claude", "C.2, C.3", 1, "done"),
    ("D.3", "Add the monthly report", "codex", "C.4", 1, "done"),
    ("E.1", "Test the whole flow", "codex", "D.1, D.2", 1, "done"),
    ("E.2", "Write the manual", "claude", "D.2, D.3", 1, "done"),
]
CHECK = "sleep 2; test ! -e src/broken; while [ -e src/slow ]; do sleep 1; done"


def steps(name, title, calls, ending):
    work = [
        shell(f"sleep 2; mkdir -p src; echo 'step({n})' >> src/{name}.py") for n in range(calls)
    ]
    done = reports(f"{title}: done, with tests.")
    return {
        "done": [*work, done],
        "fails once": [
            *work,
            shell("touch src/broken"),
            done,
            shell("sleep 3; rm src/broken"),
            done,
        ],
        "asks": [*work, reports("One choice is open.", "ask", questions=[QUESTION])],
        "goes on": [*work, wait()],
        "is checked": [*work, shell("touch src/slow"), done],
    }[ending]


def start(repo, model):
    model_server.INPUT_TOKENS, model_server.OUTPUT_TOKENS = 21_300, 870
    repo.env.update(agent_env(repo.home, model.url))
    lines, holds = [], []
    for name, title, provider, after, calls, ending in TASKS:
        keys = f"provider: {provider}" + (f"; depends-on: {after}" if after else "")
        lines.append(f"- [ ] {name} [P] {title} — {keys}")
        script = steps(name, title, calls, ending)
        holds += [step for step in script if isinstance(step, wait)]
        model.script(f"Task {name}", *script)
    repo.plan(*lines).settings(run={"checks": [f"set -e; {CHECK}"], "provider": "claude"})
    repo.agentkit("run", "--all", "--detach")
    return holds


def main(picture):
    with tempfile.TemporaryDirectory() as base, ModelServer() as model, chromium() as browser:
        repo = Repo(Path(base), Path(base, "billing")).init()
        try:
            holds = start(repo, model)
            page = browser.new_page(viewport={"width": 1320, "height": 860}, device_scale_factor=2)
            page.goto(Dashboard(repo).url)
            until(lambda: all(hold.reached.is_set() for hold in holds), 600)
            page.wait_for_selector(".question", timeout=600_000)
            page.wait_for_selector('.task[value="C.4"][data-state="checking"]', timeout=600_000)
            runs = page.locator("section:has(#runs)").bounding_box()
            page.screenshot(path=picture, clip={"x": 0, "y": 0, "width": 1320, "height": runs["y"]})
        finally:
            repo.kill_everything()


if __name__ == "__main__":
    main(sys.argv[1])
