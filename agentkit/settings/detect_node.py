"""Detect the check and the setup of a Node.js project, with or without workspaces."""

import re
import shlex
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from agentkit.settings.project_files import ProjectFiles, Toolchain, strings, table

_TOOL_FOR_LOCK = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_INSTALL_WITHOUT_LOCK = {  # a lock file written by the setup would count as the worker's change
    "npm": "install --no-package-lock",
    "pnpm": "install --no-lockfile",
    "yarn": "install --no-lockfile",
    "bun": "install --no-save",
}
_TEST_ALL_WORKSPACES = {"npm": "test --workspaces --if-present", "pnpm": "--recursive test"}
_FOLDER_OPTION = {"npm": "--workspace", "pnpm": "--dir", "yarn": "--cwd", "bun": "--cwd"}
_PNPM_FOR_LOCK_VERSION = {"5": "7", "6": "8"}
_BUILD_OUTPUT = re.compile(r"['/]((?:dist|lib|build|out)/)")
_YARN_STATE = (".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz", ".pnp.*")


def detect_node(files: ProjectFiles, has_program: Callable[[str], bool]) -> Toolchain | None:
    if not files.has("package.json"):
        return None
    package = files.parsed("package.json")
    tool, version = _package_manager(files, package)
    locks = tuple(name for name in files.present(*_TOOL_FOR_LOCK) if _TOOL_FOR_LOCK[name] == tool)
    is_modern_yarn = tool == "yarn" and not version.startswith("1")
    program, command = tool, tool
    if tool != "npm" and not has_program(tool):
        npm_package = "@yarnpkg/cli-dist" if is_modern_yarn else tool
        release = shlex.quote(f"{npm_package}@{version}")
        program, command = "npm", f"npm exec --yes --package={release} -- {tool}"

    installer = command
    if files.has(".husky/"):  # without HUSKY=0, the install would write to git's shared settings
        installer = f"HUSKY=0 {command}"
    setup = f"{installer} {_install_arguments(tool, bool(locks), is_modern_yarn)}"
    if tool == "npm" and locks:  # `npm ci` refuses many lock files that an older npm wrote
        setup = f"({setup} || {installer} install --no-save)"

    members = _workspace_manifests(files, package)
    has_workspaces = "workspaces" in package or files.has("pnpm-workspace.yaml")
    keep = ["**/node_modules" if has_workspaces else "node_modules"]
    installed = None
    if is_modern_yarn:
        keep += _YARN_STATE
        installed = ".yarn/install-state.gz"
    elif members or _dependencies(package):
        installed = "node_modules"

    steps = _test_arguments(files, tool, members)
    if steps and _needs_build(files, package, members):
        steps.insert(0, "run build")
    return Toolchain(
        check=" && ".join(f"CI=1 {command} {arguments}" for arguments in steps) or None,
        program=program,
        keep=tuple(keep),
        setup=setup,
        inputs=("package.json", *locks, *members),
        installed=installed,
    )


def _package_manager(files: ProjectFiles, package: dict[str, Any]) -> tuple[str, str]:
    """Return the package manager's name, and the version to fetch if it is not installed."""
    named = re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", str(package.get("packageManager")))
    if named:
        return named[1], named[2]
    if locks := files.present(*_TOOL_FOR_LOCK):
        tool = _TOOL_FOR_LOCK[locks[0]]
    elif files.has("pnpm-workspace.yaml"):
        tool = "pnpm"
    else:
        tool = "npm"
    if tool == "pnpm":
        return tool, _pnpm_version(files.text("pnpm-lock.yaml"))
    if tool == "yarn":
        return tool, "4" if files.has(".yarnrc.yml") else "1"
    return tool, "latest"


def _pnpm_version(lock_text: str) -> str:
    """Return a major version of pnpm that can read this lock file."""
    lock_version = re.match(r"lockfileVersion: '?(\d+)", lock_text)
    if lock_version and lock_version[1] in _PNPM_FOR_LOCK_VERSION:
        return _PNPM_FOR_LOCK_VERSION[lock_version[1]]
    return "10"


def _install_arguments(tool: str, is_locked: bool, is_modern_yarn: bool) -> str:
    if is_modern_yarn:
        return "install --immutable" if is_locked else "install"
    if not is_locked:
        return _INSTALL_WITHOUT_LOCK[tool]
    if tool == "npm":
        return "ci"
    return "install --frozen-lockfile"


def _dependencies(package: dict[str, Any]) -> set[str]:
    return {*table(package, "dependencies"), *table(package, "devDependencies")}


def _workspace_manifests(files: ProjectFiles, package: dict[str, Any]) -> list[str]:
    """Return the path of each workspace's package.json."""
    listed = package.get("workspaces")
    patterns = (
        _pnpm_patterns(files.text("pnpm-workspace.yaml"))
        or strings(listed)
        or strings(table(listed).get("packages"))
    )
    found: list[str] = []
    excluded = []
    for pattern in patterns:
        if pattern.startswith("!"):
            excluded.append(pattern[1:].removeprefix("./").rstrip("/*") + "/*")
        else:
            found += files.glob(f"{pattern}/package.json")
    return [
        path
        for path in dict.fromkeys(found)
        if path != "package.json" and not any(fnmatchcase(path, pattern) for pattern in excluded)
    ]


def _pnpm_patterns(text: str) -> list[str]:
    """Return the items of `packages:` in pnpm's YAML, written as a block or in brackets."""
    block = re.search(r"^packages:(.*(?:\n(?![\w]).*)*)", text, re.MULTILINE)
    if not block:
        return []
    items = re.sub(r"#.*|(?<!\S)- ", " ", block[1])
    return re.findall(r"""[^\s,'"\[\]]+""", items)


def _test_arguments(files: ProjectFiles, tool: str, members: list[str]) -> list[str]:
    """Return the arguments of each call that runs tests: the root's, or else the workspaces'."""
    run = "run test" if tool == "bun" else "test"
    if _runs_tests(_test_script(files, "package.json")):
        return [run]
    scripts = {path: _test_script(files, path) for path in members}
    tested = [path for path, script in scripts.items() if _runs_tests(script)]
    with_script = [path for path, script in scripts.items() if script is not None]
    has_placeholder = len(tested) < len(with_script)
    if tested and tool in _TEST_ALL_WORKSPACES and not has_placeholder:
        return [_TEST_ALL_WORKSPACES[tool]]
    folders = (path.removesuffix("/package.json") for path in tested)
    return [f"{_FOLDER_OPTION[tool]}={shlex.quote(folder)} {run}" for folder in folders]


def _needs_build(files: ProjectFiles, package: dict[str, Any], members: list[str]) -> bool:
    """Whether the tests need a build first, because a workspace imports another's build output."""
    scripts = table(package, "scripts")
    if "build" not in scripts or "build" in f"{scripts.get('pretest')} {scripts.get('test')}":
        return False
    manifests = {path.removesuffix("package.json"): files.parsed(path) for path in members}
    imported = set()
    for manifest in manifests.values():
        imported |= _dependencies(manifest)
    for folder, manifest in manifests.items():
        output = _BUILD_OUTPUT.search(str([manifest.get("main"), manifest.get("exports")]))
        if output and str(manifest.get("name")) in imported and not files.has(folder + output[1]):
            return True
    return False


def _test_script(files: ProjectFiles, path: str) -> object:
    return table(files.parsed(path), "scripts").get("test")


def _runs_tests(script: object) -> bool:
    """Whether a script does more than print and exit, as the placeholder of `npm init` does."""
    if not isinstance(script, str):
        return False
    commands = re.split(r"[;&|]+", re.sub(r"""(["']).*?\1""", "", script))
    programs = {command.split()[0] for command in commands if command.strip()}
    return bool(programs - {"echo", "exit", "true", "false", ":"})
