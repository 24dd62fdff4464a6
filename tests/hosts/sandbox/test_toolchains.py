"""Real tools work in the sandbox with no setting, as `setup`, as a worker and as a check.

A tool that is not on PATH is skipped. To try the machine's own, run:

    tests/isolate PATH="$PWD/.venv/bin:$PATH" RUSTUP_HOME=~/.rustup pytest --all THIS_FILE
"""

import os
import re
import shutil
import sys
from typing import NamedTuple

import pytest

from tests.hosts.sandbox import registry
from tests.support.plain_user import as_plain_user
from tests.support.repo import PROJECT
from tests.support.sandbox import needs_landlock

pytestmark = needs_landlock

ROLES = ("setup", "worker", "check")
LOGINS = {
    ".ssh/id_ed25519": "key",
    ".gnupg/pubring.kbx": "",
    ".aws/credentials": "[default]",
    ".netrc": "machine example.invalid login me password mine",
    ".git-credentials": "https://me:mine@example.invalid",
    ".pypirc": "[pypi]",
    ".cargo/credentials.toml": '[registry]\ntoken = "mine"',
    ".config/gh/hosts.yml": "",
    ".config/pypoetry/auth.toml": "",
    ".docker/config.json": '{"auths": {"example.invalid": {"auth": "bWU6bWluZQ=="}}}',
    ".local/share/uv/credentials/credentials.toml": "",
    ".local/share/python_keyring/keyring_pass.cfg": "",
}


class Tool(NamedTuple):
    script: str
    """It runs in an empty folder, and installs the package $NAME from $REGISTRY."""
    cache: str | None = None
    """A glob in the home, for something that the script must have stored."""


def node_tool(program, cache):
    script = f"""
        echo '{{"scripts": {{"test": "node -r '$NAME' -e 0"}}}}' >package.json
        export npm_config_registry=$REGISTRY/npm/ YARN_REGISTRY=$REGISTRY/npm/
        {program} add $NAME
        {program} run test
        test -z "$(find "$WORKTREE" -name .pnpm-store)"
    """
    return Tool(script, cache)


TOOLS = {
    "uv": Tool(
        """
        uv init --bare --name app --python python3
        uv add --default-index $REGISTRY/pypi $NAME
        uv run python -c "import $NAME"
        uv tool run --default-index $REGISTRY/pypi --from $NAME python -c "import $NAME"
        """,
        ".cache/uv/archive-*/*/forcheck.py",
    ),
    "virtualenv": Tool(
        """
        virtualenv venv
        venv/bin/pip install --disable-pip-version-check --index-url $REGISTRY/pypi $NAME
        venv/bin/python -c "import $NAME"
        """,
        ".cache/virtualenv/wheel",
    ),
    "poetry": Tool(
        """
        poetry init --no-interaction --name $NAME-app
        poetry source add local $REGISTRY/pypi
        poetry add $NAME
        poetry run python -c "import $NAME"
        """,
        ".cache/pypoetry/virtualenvs/*/lib/*/*/forcheck.py",
    ),
    "pipenv": Tool(
        """
        PIPENV_PYPI_MIRROR=$REGISTRY/pypi pipenv install --python "$(which python3)" $NAME
        pipenv run python -c "import $NAME"
        """,
        ".local/share/virtualenvs/*/lib/*/*/forcheck.py",
    ),
    "hatch": Tool(
        r"""
        : >config.toml; export HATCH_CONFIG=$PWD/config.toml
        printf '[envs.default]\ndetached = true\ndependencies = ["%s"]\n' $NAME >hatch.toml
        printf '[project]\nname = "app"\nversion = "1"\n' >pyproject.toml
        PIP_INDEX_URL=$REGISTRY/pypi hatch run python -c "import $NAME"
        """,
        ".local/share/hatch/env/**/forcheck.py",
    ),
    "pre-commit": Tool(
        r"""
        git init -q hooks
        echo '[{id: ok, name: ok, entry: "true", language: system}]' >hooks/.pre-commit-hooks.yaml
        git -C hooks add .
        git -C hooks -c user.name=U -c user.email=u@example.invalid commit -qm $NAME
        rev=$(git -C hooks rev-parse HEAD)
        echo "repos: [{repo: $PWD/hooks, rev: '$rev', hooks: [{id: ok}]}]" >config.yaml
        pre-commit run --all-files --config "$PWD/config.yaml"
        """,
        ".cache/pre-commit/repo*/.pre-commit-hooks.yaml",
    ),
    "npm": node_tool("npm", ".npm/_cacache/content-*"),
    "pnpm": node_tool("pnpm", ".local/share/pnpm/store/*/files/*/*"),
    "yarn": node_tool("yarn", ".cache/yarn/*/*forcheck*" if os.geteuid() else None),
    "bun": node_tool("bun", ".bun/install/cache/forcheck*"),
    "cargo": Tool(
        """
        export CARGO_REGISTRIES_LOCAL_INDEX=sparse+$REGISTRY/cargo/
        cargo init --lib --vcs none --name app
        cargo add --registry local $NAME
        cargo test --lib
        """,
        ".cargo/registry/src/*/forcheck-1.0.0",
    ),
    "go": Tool(
        r"""
        export GOPROXY=$REGISTRY/go GONOSUMDB=example.test GOFLAGS=-modcacherw
        go mod init app
        printf 'package app\nimport _ "example.test/%s"\n' $NAME >app_test.go
        go get example.test/$NAME
        go test
        """,
        "go/pkg/mod/example.test/forcheck@v1.0.0",
    ),
    "mvn": Tool(
        """
        cat >pom.xml <<END
        <project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
        <parent><groupId>test</groupId><artifactId>$NAME</artifactId><version>1</version></parent>
        <repositories><repository><id>central</id><url>$REGISTRY/maven</url></repository>
        </repositories></project>\nEND
        MAVEN_OPTS=-Duser.home=$HOME mvn --batch-mode --lax-checksums validate
        """,
        ".m2/repository/test/forcheck/1/*.pom",
    ),
    "gradle": Tool(
        """
        : >settings.gradle; echo "apply plugin: 'java'" >build.gradle
        mkdir -p src/main/java; echo "class App {}" >src/main/java/App.java
        GRADLE_OPTS="$GRADLE_OPTS -Duser.home=$HOME" gradle --offline build
        """,
        ".gradle/caches/*",
    ),
    "ccache": Tool(
        """
        echo "int $NAME;" >it.c
        ccache cc -c it.c
        """,
        ".cache/ccache/?/?/*",
    ),
    "chromium": Tool(
        """
        [ "$(id -u)" = 0 ] && as_root=--no-sandbox
        chromium --headless $as_root --disable-background-networking --disable-component-update \
            --dump-dom $REGISTRY/pypi/$NAME/ | grep $NAME-1.0
        """
    ),
    "playwright": Tool(
        """
        python - <<END
import os, shutil
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ["BROWSER"])
    page = browser.new_page()
    page.goto("$REGISTRY/pypi/$NAME/")
    assert "$NAME" in page.inner_text("a") and page.screenshot()\nEND
        """
    ),
}

PROCESSES = """
import multiprocessing, os, pty, socket
from multiprocessing.shared_memory import SharedMemory

if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).sendall(b"hi")
        assert server.accept()[0].recv(2) == b"hi"
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
    SharedMemory(create=True, size=1).unlink()
    os.write(pty.openpty()[1], b"hi")
    with open("/dev/stderr", "w") as stream:
        stream.write("done")
"""


@pytest.fixture(scope="module")
def registry_url(tmp_path_factory):
    names = [f"for{role}" for role in ROLES]
    with registry.serving(tmp_path_factory.mktemp("registry"), names) as url:
        yield url


def require(repo, program):
    """Let the repository's commands find a program, or skip the test if it is not installed."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    repo.env |= {name: os.environ[name] for name in ("PATH", "RUSTUP_HOME") if name in os.environ}


def run_in_roles(repo, script, *options, roles=ROLES):
    """Land a task whose commands all run `script`, with no settings of the user's."""
    repo.user_file.unlink()
    start = 'NAME=for$1 WORKTREE=$PWD; mkdir -p "scratch/$1"; cd "scratch/$1"'
    repo.commit({"use.sh": f"{start}\n{script}", ".gitignore": "/scratch\n"})
    commands = {role: f"sh -e use.sh {role}" if role in roles else "true" for role in ROLES}
    worker = ["sh", "-c", f"{commands['worker']} && echo hi >hello.txt"]
    repo.plan("- [ ] T1 Greet").settings(
        run={"provider": "script", "checks": [commands["check"]]},
        providers={"script": {"command": worker}},
        worktree={"setup": commands["setup"]},
    )

    ran = repo.agentkit("run", "T1", *options, exits=(0, 1))

    assert ran.code == 0, repo.plain("show", "T1").out
    assert repo.read("hello.txt") == "hi\n"


def test_loopback_multiprocessing_and_terminals_work(repo):
    repo.commit({"processes.py": PROCESSES})

    run_in_roles(repo, f"{sys.executable} $WORKTREE/processes.py", roles=["check"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", ["first-use", "logins", "direct"])
@pytest.mark.parametrize("name", TOOLS)
def test_a_real_tool_needs_no_setting(repo, registry_url, name, case):
    browser = shutil.which("chromium") or str(PROJECT / ".tools/browser/chromium")
    if name == "playwright" and not os.path.exists(browser):
        pytest.skip("needs Chromium: tests/install-browser")
    require(repo, name)
    repo.env |= {"REGISTRY": registry_url, "BROWSER": browser}
    if case != "first-use":
        for path, text in LOGINS.items():
            repo.write(repo.home / path, text)
    tool = TOOLS[name]

    if case == "direct":  # where a plain user's commands run in a user namespace
        run_in_roles(as_plain_user(repo), tool.script, "--mode", "direct")
    else:
        run_in_roles(repo, tool.script)

    assert tool.cache is None or list(repo.home.glob(tool.cache))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "check",
    [
        "uv venv --python python3 --cache-dir ~/moved/uv $TMPDIR/venv",
        "python3 -m venv --without-pip ~/venv",
        "poetry config virtualenvs.in-project true",
        "hatch config show",
        "npm cache verify --cache ~/moved/npm",
        "npm config set fund false",
        "cargo new --vcs none $TMPDIR/app && cargo install --debug --path $TMPDIR/app",
        "go version && GOCACHE=~/moved/go go list errors",
        "mvn --offline -Dmaven.repo.local=$HOME/moved/maven validate",
    ],
    ids=lambda check: "-".join(check.split()[:2]),
)
def test_the_hint_for_a_real_tools_denial_fixes_it(repo, check):
    require(repo, check.split()[0])
    coordinates = "<groupId>a</groupId><artifactId>a</artifactId><version>1</version>"
    repo.commit({"pom.xml": f"<project><modelVersion>4.0.0</modelVersion>{coordinates}</project>"})
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt").settings(run={"checks": [check]})

    hint = repo.agentkit("run", "T1", exits=1).task("T1").hint
    repo.sh(re.search(r"to allow it, run `(.*?)`", hint)[1])

    assert repo.agentkit("resume", "T1").states == {"T1": "landed"}
    assert repo.noted("started") == "T1\n"
