"""The user's checkout, and what the user does in it without agentkit."""

import re
import shutil
import subprocess
from dataclasses import dataclass, field

import tomlkit

from tests.support.model.workers import CHECK, CODE_FOLDER, WORK_FOLDER, WORKER

TASKS = ("T1", "T2", "T3", "T4")
FIRST_PLANS = {
    "main": {"T1": [], "T2": ["T1"]},
    "a": {"T1": []},
    "b": {"T1": [], "T2": [], "T3": ["T1"]},
}
"""Each branch's tasks, with their dependencies."""


@dataclass
class Line:
    title: str
    after: list = field(default_factory=list)
    ticked: bool = False


def parse_plan(text):
    plan = {}
    for box, task, title, fields in re.findall(r"- \[(.)\] (T\d) (.*) — (.*)", text):
        after = re.findall(r"T\d", fields.partition("depends-on:")[2])
        plan[task] = Line(title, after, ticked=box == "x")
    return plan


def plan_text(plan):
    text = ""
    for task, line in plan.items():
        box = "x" if line.ticked else " "
        after = f"; depends-on: {', '.join(line.after)}" if line.after else ""
        files = f"{WORK_FOLDER}/{task}.*, {CODE_FOLDER}/{task}.*"
        text += f"- [{box}] {task} {line.title} — files: {files}{after}\n"
    return text


def ancestors(plan, task):
    found = set()
    for parent in plan[task].after:
        found |= {parent} | ancestors(plan, parent)
    return found


def edited_plan(plan, edit, task, other=None):
    """The plan after one edit, or None if the edit makes no sense for this plan."""
    if edit == "add":
        if task in plan:
            return None
        return plan | {task: Line("Write a new part", [other] if other in plan else [])}
    if task not in plan:
        return None
    line = plan[task]
    if edit == "remove" and len(plan) > 1:
        del plan[task]
        for each in plan.values():
            each.after = [parent for parent in each.after if parent != task]
    elif edit == "reword":
        line.title += " better"
    elif edit == ("untick" if line.ticked else "tick"):
        line.ticked = not line.ticked
    elif edit == "reverse" and line.after:
        parent = line.after.pop()
        if parent in ancestors(plan, task):
            return None
        plan[parent].after.append(task)
    else:
        return None
    return plan


class Checkout:
    def __init__(self, path, env):
        self.path = path
        self.env = env
        self.branch = "main"

    @classmethod
    def copy_of_template(cls, template, path, env):
        if not template.exists():
            cls(template, env)._create()
        shutil.copytree(template, path)
        return cls(path, env)

    def _create(self):
        (self.path / WORK_FOLDER).mkdir(parents=True)
        (self.path / WORK_FOLDER / "README").write_text("Workers write here.\n")
        (self.path / "notes.txt").write_text("The user writes here.\n")
        settings = {
            "run": {"provider": "script", "checks": [CHECK]},
            "providers": {"script": {"command": ["sh", "-c", WORKER]}},
        }
        (self.path / ".agentkit.toml").write_text(tomlkit.dumps(settings))
        self.git("init", "-q", "-b", "start", "--template=")
        self.git("config", "user.name", "Test User")
        self.git("config", "user.email", "test@example.invalid")
        self.git("config", "maintenance.auto", "false")
        self.git("config", "core.compression", "0")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")
        for branch, tasks in FIRST_PLANS.items():
            self.git("switch", "-qc", branch, "start")
            self.write_plan({t: Line(f"Write for {branch}", after) for t, after in tasks.items()})
            self.git("add", ".")
            self.git("commit", "-qm", "Plan")
        self.git("switch", "-q", "main")
        self.git("branch", "-qD", "start")
        self.git("repack", "-adq")

    def git(self, *words):
        command = ["git", *words]
        return subprocess.check_output(
            command, cwd=self.path, env=self.env, text=True, start_new_session=True
        ).strip()

    def plan_text(self):
        return (self.path / "PLAN.md").read_text()

    def write_plan(self, plan):
        (self.path / "PLAN.md").write_text(plan_text(plan))

    def commit(self):
        """Commit a change of the user's own, and any edit to the plan."""
        with open(self.path / "notes.txt", "a") as file:
            file.write("More.\n")
        self.git("commit", "-qam", "Edit")

    def switch(self, branch):
        self.git("switch", "-q", branch)
        self.branch = branch
