"""Where the sandbox finds the tools' caches and the user's logins."""

import os
import shutil
from types import SimpleNamespace

import pytest

from agentkit.hosts.sandbox import caches, locations, logins, tool_variables
from tests.support.sandbox import needs_landlock, succeeded, trying

EVERY_TOOL = "python3 uv poetry hatch node pnpm yarn bun cargo rustup go java dotnet docker"


class Machine:
    """A home, and a PATH with only the programs that a test installs."""

    def __init__(self, base):
        self.home, self._programs = base / "home", base / "bin"
        self.home.mkdir()
        self._programs.mkdir()
        self.env = {"HOME": str(self.home), "PATH": str(self._programs)}

    def install(self, programs):
        for name in programs.split():
            (self._programs / name).touch(0o755)

    def write(self, name, text=""):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text.replace("<home>", str(self.home)))

    def set(self, **variables):
        self.env |= {n: value.replace("<home>", str(self.home)) for n, value in variables.items()}

    def caches(self):
        return self._in_home(caches.prepare(caches.find(self.env)))

    def logins(self):
        return self._in_home([*logins.for_fetching(self.env), *logins.others(self.env)])

    def _in_home(self, paths):
        return {os.path.relpath(path, self.home) for path in paths}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(locations, "sys", SimpleNamespace(platform="linux"))
    return Machine(tmp_path.resolve())


def test_nothing_is_created_for_a_tool_that_is_not_installed(machine):
    assert machine.caches() == set()
    assert not list(machine.home.iterdir())


def test_a_cache_that_exists_needs_no_program(machine):
    machine.write(".cache/pypoetry/entry")
    machine.write(".cache/unknown/entry")

    assert machine.caches() == {".cache/pypoetry"}


def test_cargo_gets_its_folders_and_its_lock_files(machine):
    machine.install("cargo")

    names = ("registry", "git", ".package-cache", ".package-cache-mutate")
    assert machine.caches() == {f".cargo/{name}" for name in names}
    assert (machine.home / ".cargo/.package-cache").is_file()


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_no_cache_holds_programs_or_settings(machine, platform):
    locations.sys.platform = platform
    machine.install(EVERY_TOOL)
    kept = """
        .cache/unknown .local/bin/x .cargo/bin/x .cargo/config.toml .rustup/settings.toml go/bin/x
        .gradle/init.d/x .gradle/gradle.properties .m2/settings.xml .npmrc .bun/bin/x .yarn/bin/x
        .local/share/pnpm/pnpm Library/pnpm/pnpm .local/share/uv/tools/x .docker/config.json
        .local/share/pypoetry/venv/x .config/x Library/Caches/unknown .nuget/NuGet/NuGet.Config
    """

    folders = tuple(f"{cache}/" for cache in machine.caches())

    assert len(folders) > 30
    assert not [path for path in kept.split() if f"{path}/".startswith(folders)]


def test_macos_has_its_own_folders(machine):
    locations.sys.platform = "darwin"
    machine.install("uv go pnpm")

    expected = {"Library/Caches/pip", "Library/Caches/go-build", "Library/pnpm/store", ".cache/uv"}
    assert expected <= machine.caches()


@pytest.mark.parametrize(
    ("variables", "cache", "instead_of"),
    [
        ({"XDG_CACHE_HOME": "<home>/c"}, "c/pip", ".cache/pip"),
        ({"XDG_CACHE_HOME": "relative"}, ".cache/pip", "relative/pip"),
        ({"XDG_CACHE_HOME": "<home>/c", "UV_CACHE_DIR": "<home>/u"}, "u", "c/uv"),
        ({"NPM_CONFIG_CACHE": "~/n"}, "n", ".npm"),
        ({"CARGO_HOME": "<home>/c"}, "c/registry", ".cargo/registry"),
        ({"GOPATH": "<home>/a:<home>/b"}, "a/pkg/mod", "b/pkg/mod"),
        ({"PLAYWRIGHT_BROWSERS_PATH": "0"}, ".cache/ms-playwright", "0"),
    ],
)
def test_a_variable_moves_its_cache(machine, variables, cache, instead_of):
    machine.install(EVERY_TOOL)
    machine.set(**variables)

    assert machine.caches() & {cache, instead_of} == {cache}


@pytest.mark.parametrize(
    ("file", "text", "cache"),
    [
        (".config/go/env", "GOFLAGS=-v\nGOPATH=<home>/moved\n", "moved/pkg/mod"),
        (".npmrc", "; cache=/old\ncache-min=9\ncache = ${HOME}/moved\n", "moved"),
        (".npmrc", "store-dir=~/moved\n", "moved"),
        (".config/uv/uv.toml", 'cache-dir = "<home>/moved"  # big disk\n', "moved"),
    ],
)
def test_a_tools_settings_move_its_cache(machine, file, text, cache):
    machine.install(EVERY_TOOL)
    machine.write(file, text)

    assert cache in machine.caches()


@pytest.mark.parametrize("home", ["", "<home>/missing", "<home>/file"])
def test_an_unusable_home_has_no_caches_and_no_logins(machine, home):
    machine.install(EVERY_TOOL)
    machine.write("file")
    machine.set(HOME=home)

    assert machine.caches() == machine.logins() == set()
    assert os.listdir(machine.home) == ["file"]


def test_a_cache_that_cannot_be_created_is_left_out(machine):
    machine.install("node")
    machine.write(".cache")

    assert machine.caches() == {".npm"}


def test_a_login_is_hidden_where_a_variable_puts_it_and_at_its_default(machine):
    files = {".gnupg", "keys", "one", "two", ".config/gh", "c/gh", ".cargo/credentials.toml"}
    for name in (*files, ".cargo/config.toml", ".npmrc"):
        machine.write(name)
    machine.set(GNUPGHOME="~/keys", KUBECONFIG="<home>/one:<home>/two", XDG_CONFIG_HOME="<home>/c")

    assert machine.logins() == files


def test_the_null_device_and_the_home_are_never_hidden(machine):
    (machine.home / ".netrc").symlink_to(os.devnull)
    machine.set(KUBECONFIG=os.devnull, GNUPGHOME="<home>", GH_CONFIG_DIR="/", NETRC="/tmp/no/such")

    assert machine.logins() == set()


@pytest.mark.parametrize(
    ("text", "is_hidden"),
    [
        ('{"auths": {"r": {"auth": "bWU6bWluZQ=="}}}', True),
        ('{"auths": {"r": {}}, "credsStore": "desktop"}', False),
        ('{"auths": {"r": {"auth": "bWU6bWluZQ=="}}, "currentContext": "colima"}', False),
    ],
)
def test_dockers_file_is_hidden_if_it_is_only_a_login(machine, text, is_hidden):
    machine.write(".docker/config.json", text)

    assert bool(machine.logins()) == is_hidden


def test_only_an_installed_tool_gets_variables(machine):
    machine.set(GRADLE_OPTS="-Xmx1g")
    assert tool_variables.for_run(machine.env) == {}

    machine.install("pnpm java")

    assert tool_variables.for_run(machine.env) == {
        "npm_config_store_dir": f"{machine.home}/.local/share/pnpm/store",
        "pnpm_config_store_dir": f"{machine.home}/.local/share/pnpm/store",
        "GRADLE_OPTS": "-Xmx1g -Dorg.gradle.daemon=false",
    }


def test_git_keeps_its_ssh_command_but_shares_no_new_connection(repo):
    repo.write(repo.home / ".ssh/config", "Host *\n  ControlMaster auto\n")
    repo.write("my ssh", '#!/bin/sh\necho "$@" >"$NOTES/ssh"').sh("chmod +x 'my ssh'")
    repo.git("config", "core.sshCommand", "'./my ssh' -i key")
    repo.env |= tool_variables.for_run(repo.env)

    repo.run("git", "ls-remote", "ssh://example.invalid/a b")

    assert repo.noted("ssh").startswith("-i key -o ControlMaster=no ")
    assert repo.noted("ssh").endswith(" example.invalid git-upload-pack '/a b'\n")


@needs_landlock
def test_a_deleted_cache_and_a_new_login_are_noticed_during_a_run(repo):
    repo.plan("- [ ] T1 Greet").worker("note ready; await deleted; echo hi >hello.txt")
    checks = ["mkdir -p ~/.cache/pip/http", "! cat ~/.aws/credentials"]
    run = repo.settings(run={"checks": checks}).spawn("run", "T1")
    repo.await_note("ready")

    shutil.rmtree(repo.home / ".cache")
    repo.write(repo.home / ".aws/credentials", "mine").note("deleted")

    assert repo.finish(run).states == {"T1": "landed"}
    assert repo.noted("started") == "T1\n"


@needs_landlock
def test_the_clusters_keys_are_hidden(repo):
    files = {
        "usual": ".config/agentkit/cluster/key.pem",
        "moved": "tls/key.pem",
        "ca": "tls/ca.pem",
    }
    for name in files.values():
        repo.write(repo.home / name, "text")
    reads = trying("read", **{name: f"cat ~/{path}" for name, path in files.items()})
    repo.plan("- [ ] T1 Greet").worker(reads + "echo hi >hello.txt")

    repo.user_settings(cluster={"tls": "~/tls"}).agentkit("run", "T1")

    assert succeeded(repo, "read") == {"ca"}
