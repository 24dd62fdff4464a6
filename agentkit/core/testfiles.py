"""Tell test files from product code, by the naming conventions of common test runners."""

import re

from agentkit.core.lazy_regex import lazy_regex

_FOLDER = lazy_regex(
    r"""
      (?i:tests?|testing|spec|e2e|cypress|testdata|test[-_]?(?:data|utils|helpers|fixtures)
          |fixtures|step_definitions|__(?:tests?|mocks|snapshots|fixtures)__|.+[-_.]tests?)
    | \w*[a-zI]Tests?  # androidTest, AppUITests
    | t  # Perl
    """,
    re.VERBOSE,
)
_FILE = lazy_regex(
    r"""
      tests?[-_.].+ | conftest\.py
    | .+[-_.](?:tests?|unittest|e2e)\.[\w.]+
    | .+[_.](?:spec|cy)\.(?:[cm]?[jt]sx?|rb|lua|cr|sh)(?:\.snap)?
    | \w*[a-zA-Z0-9](?:Tests?|Spec|IT)\.(?:java|kt|scala|groovy|cs|fs|swift|php|m|mm|cpp)
    | .+\.(?:bats|feature|tftest\.hcl)
    """,
    re.VERBOSE,
)


def is_test_file(path: str) -> bool:
    """Whether a file is named like a test, or is in a test folder, as fixtures and helpers are."""
    *folders, name = path.split("/")
    return bool(_FILE.fullmatch(name)) or any(map(_FOLDER.fullmatch, folders))
