"""Takes the README's picture: the dashboard after a scripted night of 50 tasks.

tests/isolate python -m tests.screenshot docs/dashboard.png

The picture looks best with the font Inter installed. `pngquant` makes it much smaller.
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.dashboard import Dashboard
from tests.support.dashboard_page import expect, launch, new_page
from tests.support.repo import Repo
from tests.support.scripts import RUN_TESTS

QUESTION = {
    "question": "Should a failed webhook be retried, or only logged?",
    "context": "Retries need a queue table, which the spec does not mention.",
    "options": ["Retry with backoff", "Only log"],
    "recommended": "Retry with backoff",
}
FILES = {
    "requirements.txt": "flask\n",
    "src/rounding.txt": "half-up\n",
    "src/legacy_export.py": "def export(invoices):\n    return repr(invoices)\n",
    "tests/rounding.sh": "grep -q half-up src/rounding.txt\n",
    "tests/currency.sh": "if [ -e src/rates.py ]; then echo 'FAILED: JPY has cents'; exit 1; fi\n",
}
# id: its title, what its worker does, and the worker's report
NOTABLE = {
    "T12": (
        "Round totals half to even",
        "sed -i s/half-up/half-even/ src/rounding.txt tests/rounding.sh",
        {"summary": "Totals now round half to even. I updated the test that expected half up."},
    ),
    "T17": (
        "Convert currencies",
        "echo 'RATES = {}' > src/rates.py",
        {"summary": "Converts at the day's rate. Currencies with no minor unit still fail."},
    ),
    "T21": (
        "Send payment webhooks",
        "true",
        {"decision": "ask", "summary": "One choice is open.", "questions": [QUESTION]},
    ),
    "T24": (
        "Apply regional tax",
        "printf 'def tax(region):\\n    return 0  # TODO: load the real rates\\n' > src/tax.py",
        {"summary": "Every invoice now has a tax line. I found no table of rates."},
    ),
    "T33": (
        "Render invoices as PDF",
        "echo weasyprint >> requirements.txt; echo 'import weasyprint' > src/pdf.py",
        {"summary": "Renders the HTML invoice as a PDF."},
    ),
    "T38": (
        "Export to CSV",
        "rm src/legacy_export.py; echo 'import csv' > src/csv_export.py",
        {"summary": "The CSV export replaces the old one."},
    ),
}


def work_through_the_night(repo):
    """Run 50 tasks, and leave two later runs behind: one on another branch, and one live."""
    titles = {f"T{number}": f"Add endpoint {number}" for number in range(1, 51)}
    titles["T1"] = "Add invoices"
    cases = []
    for name, (title, script, report) in NOTABLE.items():
        titles[name] = title
        (repo.notes / name).write_text(json.dumps({"decision": "done", **report}))
        cases.append(f'{name}) {script}; cp "$NOTES/$T" "$AGENTKIT_REPORT";;')
    repo.commit(FILES).plan(*(f"- [ ] {name} [P] {title}" for name, title in titles.items()))
    repo.settings(run={"checks": ["sh test.sh"]}).commit({"test.sh": RUN_TESTS})
    repo.worker(
        f"""case $BRIEF in *"Upgrade the"*) await never;; esac
        case $T in {" ".join(cases)} *) echo "# $T" > "src/$T.py";; esac"""
    )
    repo.agentkit("run", "--all", "--attempts", "1", exits=1)
    repo.agentkit("run", "--prompt", "Fix the typo on the receipt", "--onto", "night")
    repo.agentkit("run", "--prompt", "Upgrade the database driver", "--detach")


def main(picture):
    with tempfile.TemporaryDirectory() as base, launch("chromium") as browser:
        repo = Repo(Path(base), Path(base, "billing")).init()
        try:
            work_through_the_night(repo)
            page = new_page(browser, viewport={"width": 1280, "height": 500}, device_scale_factor=2)
            page.goto(Dashboard(repo).url)
            page.evaluate("document.body.style.fontFamily = 'Inter, system-ui'")
            expect(page.locator(".run")).to_have_count(3)
            expect(page.locator(".item")).to_have_count(len(NOTABLE) - 1)
            expect(page.locator(".item [aria-disabled]")).to_have_count(0)
            page.screenshot(path=picture, full_page=True, animations="disabled")
        finally:
            repo.kill_everything()


if __name__ == "__main__":
    main(sys.argv[1])
