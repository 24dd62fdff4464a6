"""The check and the setup of a Node.js project, with or without workspaces."""

import re
import shlex
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from agentkit.settings.project_files import ProjectFiles, Toolchain, strings, table

_LOCKS = {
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
    locks = tuple(name for name in files.present(*_LOCKS) if _LOCKS[name] == tool)
    is_modern_yarn = tool == "yarn" and not version.startswith("1")
    program, command = tool, tool
    if tool != "npm" and not has_program(tool):
        release = f"{'@yarnpkg/cli-dist' if is_modern_yarn else tool}@{version}"
        program, command = "npm", f"npm exec --yes --package={shlex.quote(release)} -- {tool}"

    # Without HUSKY=0, the install would write to git's shared settings.
    installer = f"HUSKY=0 {command}" if files.has(".husky/") else command
    setup = f"{installer} {_install_arguments(tool, bool(locks), is_modern_yarn)}"
    if tool == "npm" and locks:  # `npm ci` also refuses many locks that an older npm wrote
        setup = f"({setup} || {installer} install --no-save)"
    members = _workspaces(files, package)
    has_workspaces = "workspaces" in package or files.has("pnpm-workspace.yaml")
    keep: tuple[str, ...] = ("**/node_modules" if has_workspaces else "node_modules",)
    installed = "node_modules" if members or _has_dependencies(package) else None
    if is_modern_yarn:
        keep += _YARN_STATE
        installed = ".yarn/install-state.gz"
    steps = _tests(files, tool, members)
    if steps and _needs_build(files, package, members):
        steps = ["run build", *steps]
    check = " && ".join(f"CI=1 {command} {words}" for words in steps)
    return Toolchain(
        check or None, program, keep, setup, ("package.json", *locks, *members), installed
    )


def _package_manager(files: ProjectFiles, package: dict[str, Any]) -> tuple[str, str]:
    """Its name, and the version to fetch if it is not installed."""
    named = re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", str(package.get("packageManager")))
    if named:
        return named[1], named[2]
    locks = files.present(*_LOCKS)
    usual = "pnpm" if files.has("pnpm-workspace.yaml") else "npm"
    tool = _LOCKS[locks[0]] if locks else usual
    if tool == "pnpm":
        lock_version = re.match(r"lockfileVersion: '?(\d+)", files.text("pnpm-lock.yaml"))
        return tool, _PNPM_FOR_LOCK_VERSION.get(lock_version[1] if lock_version else "", "10")
    if tool == "yarn":
        return tool, "4" if files.has(".yarnrc.yml") else "1"
    return tool, "latest"


def _install_arguments(tool: str, is_locked: bool, is_modern_yarn: bool) -> str:
    if is_modern_yarn:
        return "install --immutable" if is_locked else "install"
    if not is_locked:
        return _INSTALL_WITHOUT_LOCK[tool]
    return "ci" if tool == "npm" else "install --frozen-lockfile"


def _has_dependencies(package: dict[str, Any]) -> bool:
    return bool(table(package, "dependencies") or table(package, "devDependencies"))


def _workspaces(files: ProjectFiles, package: dict[str, Any]) -> list[str]:
    """The path of each workspace's package.json."""
    listed = package.get("workspaces")
    patterns = strings(listed) or strings(table(listed).get("packages"))
    patterns = _pnpm_patterns(files.text("pnpm-workspace.yaml")) or patterns
    excluded = [pattern[1:].removeprefix("./") for pattern in patterns if pattern.startswith("!")]
    included = (pattern for pattern in patterns if not pattern.startswith("!"))
    found = (path for pattern in included for path in files.glob(f"{pattern}/package.json"))
    return [
        path
        for path in dict.fromkeys(found)
        if path != "package.json"
        and not any(fnmatchcase(path, f"{pattern.rstrip('/*')}/*") for pattern in excluded)
    ]


def _pnpm_patterns(text: str) -> list[str]:
    """The items of `packages:`, as a block or in brackets."""
    block = re.search(r"^packages:(.*(?:\n(?![\w]).*)*)", text, re.MULTILINE)
    items = re.sub(r"#.*|(?<!\S)- ", " ", block[1]) if block else ""
    return re.findall(r"""[^\s,'"\[\]]+""", items)


def _tests(files: ProjectFiles, tool: str, members: list[str]) -> list[str]:
    """The package manager's arguments for the root's tests or, without any, the workspaces'."""
    run = "run test" if tool == "bun" else "test"
    if _runs_tests(_test_script(files, "package.json")):
        return [run]
    scripts = {path: _test_script(files, path) for path in members}
    tested = [path for path, script in scripts.items() if _runs_tests(script)]
    has_placeholder = len(tested) < sum(script is not None for script in scripts.values())
    if tested and tool in _TEST_ALL_WORKSPACES and not has_placeholder:
        return [_TEST_ALL_WORKSPACES[tool]]
    folders = (path.removesuffix("/package.json") for path in tested)
    return [f"{_FOLDER_OPTION[tool]}={shlex.quote(folder)} {run}" for folder in folders]


def _needs_build(files: ProjectFiles, package: dict[str, Any], members: list[str]) -> bool:
    """Whether one workspace imports another whose entry point is build output."""
    scripts = table(package, "scripts")
    if "build" not in scripts or "build" in f"{scripts.get('pretest')} {scripts.get('test')}":
        return False
    manifests = {path.removesuffix("package.json"): files.parsed(path) for path in members}
    imported = set()
    for manifest in manifests.values():
        imported |= {*table(manifest, "dependencies"), *table(manifest, "devDependencies")}
    for folder, manifest in manifests.items():
        output = _BUILD_OUTPUT.search(str([manifest.get("main"), manifest.get("exports")]))
        if output and str(manifest.get("name")) in imported and not files.has(folder + output[1]):
            return True
    return False


def _test_script(files: ProjectFiles, path: str) -> object:
    return table(files.parsed(path), "scripts").get("test")


def _runs_tests(script: object) -> bool:
    """False for the placeholder of `npm init`, and for any script that only prints and exits."""
    if not isinstance(script, str):
        return False
    commands = re.split(r"[;&|]+", re.sub(r"""(["']).*?\1""", "", script))
    programs = {command.split()[0] for command in commands if command.strip()}
    return bool(programs - {"echo", "exit", "true", "false", ":"})
