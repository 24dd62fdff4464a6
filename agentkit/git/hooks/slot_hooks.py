"""Keep a hook manager that runs in a slot from changing the hooks of the user's checkout.

All worktrees share one git config and one hooks folder, and `npm install` writes to both.
"""

from collections.abc import Mapping

from agentkit.files import shipped_folder
from agentkit.git.hooks import lefthook
from agentkit.git.hooks.hook_folders import gitdir_pattern
from agentkit.git.repository import Repository

SETUP_VARIABLES = {"HUSKY": "0"}
"""Variables for the `setup` command only, because they also stop husky's hooks from running."""
_NO_INSTALL = {"HUSKY_SKIP_INSTALL": "1", "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"}


def variables(repo: Repository, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to add for every command that runs in a slot.

    Lefthook cannot be told not to install, and would make the user's hooks call the slot's copy of
    it. So it is given a hooks folder inside the slot. Other repositories are not affected.
    """
    if not lefthook.settings_files(repo.checkout):
        return _NO_INSTALL
    key = f"includeIf.gitdir:{gitdir_pattern(repo)}/worktrees/.path"
    setting = (
        f"{_single_quote(key)}={_single_quote(str(shipped_folder('hooks') / 'slot.gitconfig'))}"
    )
    # Not GIT_CONFIG_KEY_n: Codex drops variables with KEY in their name, and git then fails.
    parameters = f"{env.get('GIT_CONFIG_PARAMETERS', '')} {setting}".lstrip()
    return _NO_INSTALL | {"GIT_CONFIG_PARAMETERS": parameters}


def _single_quote(text: str) -> str:
    """Quote for GIT_CONFIG_PARAMETERS. Git requires quotes even where `shlex.quote` omits them."""
    return "'" + text.replace("'", "'\\''") + "'"
