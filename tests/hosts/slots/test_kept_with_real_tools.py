"""Real package managers: running them is no change under `keep`, but an undeclared install is.

A tool that is not on PATH is skipped. To try the machine's own, run:

    tests/isolate PATH="$PWD/.venv/bin:$PATH" RUSTUP_HOME=~/.rustup pytest --all THIS_FILE
"""

import json
from typing import NamedTuple

import pytest

from tests.hosts.sandbox import registry
from tests.hosts.sandbox.test_toolchains import require

pytestmark = pytest.mark.exhaustive


class Tool(NamedTuple):
    start: str
    """Creates a project that depends on the package `declared`."""
    setup: str
    harmless: str
    install: str
    """Installs the package `extra`. Any change to a tracked file is undone afterwards."""
    load: str
    """Loads the package $NAME."""
    keep: str
    manifest: str


def node_tool(program, setup, install):
    manifest = json.dumps({"scripts": {"test": "node -r declared -e 0"}})
    start = f"echo '{manifest}' >package.json; {program} add declared"
    harmless = f"{program} install; {program} test; rm -r node_modules; {setup}"
    return Tool(
        start, setup, harmless, install, "node -r $NAME -e 0", "node_modules", "package.json"
    )


TOOLS = {
    "npm": node_tool("npm", "npm ci", "npm install --no-save extra"),
    "pnpm": node_tool("pnpm", "pnpm install --frozen-lockfile", "pnpm add extra"),
    "yarn": node_tool("yarn", "yarn install --frozen-lockfile", "yarn add extra"),
    "virtualenv": Tool(
        start="echo declared >requirements.txt",
        setup="virtualenv -q .venv && .venv/bin/pip install -r requirements.txt",
        harmless=".venv/bin/pip install -r requirements.txt; .venv/bin/python -c 'import declared'",
        install=".venv/bin/pip install extra",
        load='.venv/bin/python -c "import $NAME"',
        keep=".venv",
        manifest="requirements.txt",
    ),
    "uv": Tool(
        start="uv init --package --vcs none --name app --python python3; uv add declared",
        setup="uv sync --frozen",
        harmless="uv sync; touch pyproject.toml; uv run python -c 'import app, declared'",
        install="uv pip install extra",
        load='uv run python -c "import $NAME"',
        keep=".venv",
        manifest="uv.lock",
    ),
}


@pytest.fixture(scope="module")
def registry_url(tmp_path_factory):
    with registry.serving(tmp_path_factory.mktemp("registry"), ["declared", "extra"]) as url:
        yield url


@pytest.mark.parametrize("name", TOOLS)
def test_only_an_undeclared_install_is_undone(repo, registry_url, name):
    require(repo, name)
    tool = TOOLS[name]
    repo.env |= dict.fromkeys(("npm_config_registry", "YARN_REGISTRY"), f"{registry_url}/npm/")
    repo.env |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), f"{registry_url}/pypi")
    repo.env |= {"npm_config_audit": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    repo.env["YARN_CACHE_FOLDER"] = str(repo.home / ".cache/yarn")  # for root, it is elsewhere
    repo.sh(tool.start)
    repo.write(".gitignore", f"{tool.keep}\n__pycache__\n").sh("git add -A; git commit -qm Start")
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(f"""
        set -e
        if [ $T = T1 ]; then {tool.harmless}; echo declared >name
        else {tool.install}; git checkout .; NAME=extra; {tool.load}; echo extra >name; fi
    """)
    setup = f"echo ran >>$NOTES/setup; {tool.setup}"
    repo.settings(
        run={"checks": [f"NAME=$(cat name); {tool.load}"]},
        worktree={"keep": [tool.keep], "setup": setup, "setup_inputs": [tool.manifest]},
    )

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert "undone" not in repo.plain("events").out
    assert repo.noted("setup") == "ran\n"

    task = repo.agentkit("run", "T2", "--attempts", "1", exits=1).task("T2")
    assert task.failure == "check", repo.plain("show", "T2").out
    assert f"undone before the checks: {tool.keep}/" in repo.plain("show", "T2").out


def test_what_cargo_built_stays_warm(repo):
    require(repo, "cargo")
    repo.sh("cargo init --lib --vcs none --name app; cargo generate-lockfile")
    repo.write(".gitignore", "target\n").sh("git add -A; git commit -qm Start")
    repo.plan("- [ ] T1 One").worker("echo 'pub fn f() {}' >>src/lib.rs; cargo build --release")
    repo.settings(
        run={"checks": ["test -e target/release/libapp.rlib", "cargo test --lib"]},
        worktree={"keep": ["target"], "setup": "echo ran >>$NOTES/setup; cargo build"},
    )

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert repo.noted("setup") == "ran\n"
