"""Telling test files from other files by their paths."""

import pytest

from agentkit.core.testfiles import is_test_file


@pytest.mark.parametrize(
    "path",
    [
        "tests/data/input.json",
        "src/test/kotlin/ATest.kt",
        "app/src/androidTest/A.kt",
        "pkg/parse_test.go",
        "pkg/testdata/a.txt",
        "src/test_parse.py",
        "conftest.py",
        "web/src/a.spec.tsx",
        "web/a.test.mjs",
        "web/__snapshots__/a.snap",
        "spec/a_spec.rb",
        "Shop.Tests/Shop.Tests.csproj",
        "AppTests/A.swift",
        "features/login.feature",
        "test.sh",
    ],
)
def test_a_test_file_is_known_by_its_path(path):
    assert is_test_file(path)


@pytest.mark.parametrize(
    "path",
    [
        "src/contest.py",
        "latest/a.py",
        "src/testimonials.tsx",
        "specs/001-search/spec.md",
        "api/openapi.spec.yaml",
        "package.json",
        "src/Latest.java",
    ],
)
def test_other_files_are_not(path):
    assert not is_test_file(path)
