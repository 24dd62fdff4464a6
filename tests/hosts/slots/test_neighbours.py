"""Tasks beside each other, and beside what the user has: ports, worktrees, environments."""

import sys
from pathlib import Path

import pytest

from agentkit.hosts.slots.search_paths import redirect_to_slot
from agentkit.settings.detect import starter_settings
from tests.support.repo import needs
from tests.support.scripts import WRITE, for_tasks

SERVE = """\
import os, pathlib, socket, time
first, notes = int(os.environ["AGENTKIT_PORT"]), pathlib.Path(os.environ["NOTES"])
servers = [socket.create_server(("127.0.0.1", port)) for port in range(first, first + 10)]
(notes / f"port-{first}").touch()
while len(list(notes.glob("port-*"))) < 8:
    time.sleep(0.02)
"""


@pytest.mark.exhaustive
def test_four_checks_at_once_in_each_of_two_repositories_have_their_own_ports(repo):
    (repo.notes / "serve.py").write_text(SERVE)
    both = (repo, repo.at(repo.base / "other").init())
    for each in both:
        each.plan(*(f"- [ ] T{n} [P] Serve" for n in range(4))).worker(WRITE)
    options = ("--all", "-j", "4", "--no-land", "--attempts", "1", "--timeout", "100s")
    check = for_tasks(f'"{sys.executable}" -IS $NOTES/serve.py')

    runs = [each.spawn("run", *options, "--check", check) for each in both]

    assert [repo.finish(run).code for run in runs] == [0, 0]
    assert len(list(repo.notes.glob("port-*"))) == 8


@pytest.mark.exhaustive
def test_workers_of_two_runs_in_one_repository_have_their_own_ports(repo):
    (repo.notes / "serve.py").write_text(SERVE)
    repo.plan(*(f"- [ ] T{n} [P] Serve" for n in range(8)))
    repo.worker(f'"{sys.executable}" -IS $NOTES/serve.py && {WRITE}')
    options = ("-j", "4", "--attempts", "1", "--timeout", "100s")

    runs = [repo.spawn("run", *(f"T{n}" for n in range(k, 8, 2)), *options) for k in (0, 1)]

    assert [repo.finish(run).code for run in runs] == [0, 0]
    assert len(list(repo.notes.glob("port-*"))) == 8


@pytest.mark.exhaustive
def test_a_file_and_a_folder_of_one_name_leave_no_renamed_file_on_the_target(repo):
    repo.plan("- [ ] T1 [P] File", "- [ ] T2 [P] Folder")
    repo.worker(
        """note $T; await T1; await T2; [ $AGENTKIT_ATTEMPT = 1 ] || exit 0
        if [ $T = T1 ]; then echo 1 > x; else mkdir x; echo 2 > x/y; fi"""
    )

    assert sorted(repo.agentkit("run", "--all", exits=1).states.values()) == ["failed", "landed"]
    assert "x~" not in repo.git("ls-files")


@pytest.mark.exhaustive
def test_the_users_worktree_among_the_slots_is_neither_used_nor_removed(repo):
    mine = ".agentkit/dispatch-worktrees/1"
    repo.plan("- [ ] T1 One").worker(WRITE).git("worktree", "add", "-qb", "mine", mine)
    repo.write(f"{mine}/idea.txt", "mine")

    repo.agentkit("run", "T1")
    repo.agentkit("gc", "--older-than", "0s")
    assert repo.git("-C", mine, "status", "-sb") == "## mine\n?? idea.txt"


def test_an_active_virtualenv_does_not_have_a_check_test_the_users_checkout(repo):
    repo.commit({"src/shop.py": "PRICE = 42\n", ".gitignore": ".venv\n__pycache__\n"})
    repo.run(sys.executable, "-m", "venv", "--without-pip", ".venv")
    (packages,) = repo.path.glob(".venv/lib/*/site-packages")
    (packages / "__editable__.shop-1.pth").write_text(f"{repo.path}/src\n")
    repo.env["VIRTUAL_ENV"] = f"{repo.path}/.venv"
    repo.env["PATH"] = f"{repo.path}/.venv/bin:{repo.env['PATH']}"
    repo.plan("- [ ] T1 Reprice").worker("echo 'PRICE = 7' > src/shop.py")

    run = repo.agentkit("run", "T1", "--check", "python -c 'import shop; assert shop.PRICE == 7'")

    assert run.states == {"T1": "landed"}


def test_only_paths_into_the_checkout_are_turned_to_the_slot(tmp_path):
    checkout, slot = tmp_path.resolve() / "shop", tmp_path / "slot"
    packages = Path(tmp_path, "env/lib/python3.11/site-packages")
    for folder in (packages, slot / "lib"):
        folder.mkdir(parents=True)
    table = f"MAPPING: dict[str, str] = {{'shop': '{checkout}/py/shop', 'b': '/else/b'}}\n"
    (packages / "__editable___shop_finder.py").write_text(table)
    env = {
        "PATH": f"{checkout}/bin:/bin:{checkout}-2/bin",
        "NODE_PATH": f"{checkout}/lib:{checkout}/absent:relative",
        "VIRTUAL_ENV": f"{tmp_path}/env",
    }

    assert redirect_to_slot(env, checkout, slot) == {
        "PATH": f"{slot}/bin:{env['PATH']}",
        "NODE_PATH": f"{slot}/lib:{checkout}/absent:relative",
        "PYTHONPATH": f"{slot}/py",
    }


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"setup.py": "", "src/a.py": ""}, 'keep = [".venv", "*.egg-info", "src/*.egg-info"]'),
        ({"package.json": '{"workspaces": []}'}, 'keep = ["**/node_modules"]'),
        ({"package.json": "{}", ".husky/pre-commit": ""}, 'setup = "HUSKY=0 npm install'),
    ],
)
def test_init_leaves_setup_nothing_to_write_outside_keep(repo, files, line):
    assert line in starter_settings(repo.commit(files).path, None)


@pytest.mark.exhaustive
@needs("npm")
def test_a_node_workspace_is_checked_with_its_own_packages(repo):
    scripts = '"scripts": {"test": "node -e \\"process.exit(require(\'lib\') - 7)\\""}'
    repo.commit(
        {
            "package.json": f'{{"workspaces": ["lib"], {scripts}}}',
            "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
            "lib/index.js": "module.exports = 42",
            ".gitignore": "node_modules\n",
        }
    )
    repo.env |= {"npm_config_offline": "true", "npm_config_audit": "false"}
    repo.plan("- [ ] T1 Reprice").sh("npm install; git add -A; git commit -qm lock")
    repo.agentkit("init")
    worker = '["sh", "-c", "echo module.exports = 7 > lib/index.js"]'
    repo.write(".agentkit.toml", f"{repo.read('.agentkit.toml')}[providers.w]\ncommand = {worker}")

    assert repo.agentkit("run", "T1", "--provider", "w").states == {"T1": "landed"}
    assert "[worktree] root" not in repo.plain("doctor").out
    repo.sh("agentkit config set worktree.root slots")
    assert "[worktree] root" in repo.plain("doctor").out
