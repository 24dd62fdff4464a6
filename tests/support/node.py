"""The real husky, lefthook, Prettier and commitlint, as pinned in tests/node-tools/package.json.

A test file gets the fixture with `from tests.support.node import node_tools as node_tools`.
"""

import pytest

from tests.support.repo import PROJECT

NODE_TOOLS = PROJECT / ".tools/node-tools"
NODE_MODULES = NODE_TOOLS / "node_modules"


@pytest.fixture
def node_tools(repo):
    """Put these tools on the PATH of `repo`, and make npm work offline."""
    if not (NODE_TOOLS / ".installed").exists():
        pytest.skip("needs the pinned Node tools: tests/install-node-tools")
    # Lefthook's own binary comes first: its launcher would start Node for every call.
    native = [str(folder) for folder in NODE_MODULES.glob("lefthook-*/bin")]
    repo.env["PATH"] = ":".join([repo.env["PATH"], *native, str(NODE_MODULES / ".bin")])
    repo.env |= {"npm_config_offline": "true", "npm_config_audit": "false"}
