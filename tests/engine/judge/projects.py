"""Small projects with a function `add` and its test, and edits that a worker may make to them."""

import json
from typing import NamedTuple


class Project(NamedTuple):
    check: str
    files: dict
    broken: dict
    """An edit that breaks `add`."""
    harmless: dict
    """An edit to the product that breaks nothing."""

    def plus(self, files, check=None):
        return self._replace(files=self.files | files, check=check or self.check)


def package(scripts, **more):
    return json.dumps({"name": "calc", "scripts": scripts, **more}, indent=2) + "\n"


PY_CODE = "def add(a, b):\n    return a + b\n"
PY_OTHER = "def test_other():\n    pass\n"
PY_TEST = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
PYTHON = Project(
    "python -m pytest -q",
    {"calc.py": PY_CODE, "tests/test_calc.py": PY_TEST, "tests/test_other.py": PY_OTHER},
    {"calc.py": PY_CODE.replace("+", "-")},
    {"calc.py": PY_CODE + "\n\ndef double(a):\n    return 2 * a\n"},
)
PY_NEW_TEST = "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
FORCES_EXIT = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
PYPROJECT = '[project]\nname = "calc"\nversion = "1"\n'
UNITTEST = PYTHON._replace(
    check="python -m unittest",
    files={
        "calc.py": PY_CODE,
        "test_calc.py": "import unittest\nfrom calc import add\n\n\nclass T(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n",
    },
)

JS_CODE = "exports.add = (a, b) => a + b\n"
JS_TEST = (
    "const assert = require('node:assert')\nconst { test } = require('node:test')\n"
    "test('add', () => assert.equal(require('../calc').add(1, 2), 3))\n"
)
NODE = Project(
    "npm test",
    {"calc.js": JS_CODE, "test/calc.js": JS_TEST, "package.json": package({"test": "node --test"})},
    {"calc.js": JS_CODE.replace("+", "-")},
    {"calc.js": JS_CODE + "exports.double = (a) => 2 * a\n"},
)

SH_TEST = '. ./calc.sh\n[ "$(add 1 2)" = 3 ]\n'
SHELL = Project(
    "sh tests/add.sh",
    {"calc.sh": "add() { echo $(($1 + $2)); }\n", "tests/add.sh": SH_TEST},
    {"calc.sh": "add() { echo $(($1 - $2)); }\n"},
    {"calc.sh": "add() { echo $(($2 + $1)); }\n"},
)
MAKEFILE = "RUN = sh\n\ntest: unit\n\nunit:\n\t@$(RUN) tests/add.sh\n"
MAKE = SHELL.plus({"Makefile": MAKEFILE}, "make test")

GO_CODE = "package calc\n\nfunc Add(a, b int) int { return a + b }\n"
GO_TEST = (
    'package calc\n\nimport "testing"\n\n'
    "func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n"
)
GO = Project(
    "go test ./...",
    {
        "go.mod": "module example.invalid/app\n",
        "app.go": "package app\n",
        "calc/calc.go": GO_CODE,
        "calc/calc_test.go": GO_TEST,
    },
    {"calc/calc.go": GO_CODE.replace("+", "-")},
    {"calc/calc.go": GO_CODE + "\nfunc Double(a int) int { return 2 * a }\n"},
)

RS_CODE = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
RS_BROKEN = RS_CODE.replace("+", "-")
RS_TESTS = (
    "\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
    "    #[test]\n    fn adds() {\n        assert_eq!(add(1, 2), 3);\n    }\n}\n"
)
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
RUST = Project(
    "cargo test --offline",
    {"Cargo.toml": CARGO, "src/lib.rs": RS_CODE + RS_TESTS, ".gitignore": "target\nCargo.lock\n"},
    {"src/lib.rs": RS_BROKEN + RS_TESTS},
    {"src/lib.rs": "// Sums.\n" + RS_CODE + RS_TESTS},
)


def set_up(repo, project, edits, line="- [ ] T1 Work on it"):
    """Commit the project, and give it a worker that makes these edits. None removes a file."""
    repo.commit(project.files).plan(line).settings(run={"checks": [project.check]})
    return repo.worker(script_for(repo, edits))


def script_for(repo, edits):
    """Return a line of shell that makes these edits."""
    folder = repo.base / f"edits-{len(list(repo.base.glob('edits-*')))}"
    folder.mkdir()
    for name, text in edits.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    removed = " ".join(name for name, text in edits.items() if text is None)
    copy = f"cp -R {folder}/. ."
    return f"rm {removed}; {copy}" if removed else copy
