"""A task's diff, file by file."""

import pytest

from agentkit.dash.diffs import split_patch
from tests.support.dashboard_page import expect, item, press

AWKWARD_NAMES = ["a b/c d.txt", "x b/x", 'say "hi".txt', "back\\slash", "größe.txt", 'é"', "@@ -1"]


def staged_patch(repo):
    repo.git("add", "--all")
    return repo.run("git", "-c", "core.quotePath=false", "diff-index", "-p", "-M", "HEAD").out


def files_of(repo, test_paths=()):
    return {file.path: file for file in split_patch(staged_patch(repo), test_paths)}


def test_each_file_has_its_status_and_counts(repo):
    repo.commit({"edited": "-- a\nb\n", "gone": "x\n", "old": "same\n", "script": "true\n"})
    repo.write("edited", "++ a\nb\ndiff --git a/x b/x").write("picture", "\0").write("empty", "")
    repo.sh("rm gone; mv old new; chmod +x script")

    files = files_of(repo)

    assert {path: (file.status, file.added, file.removed) for path, file in files.items()} == {
        "edited": ("modified", 2, 1),
        "empty": ("added", 0, 0),
        "gone": ("deleted", 0, 1),
        "new": ("renamed", 0, 0),
        "picture": ("added", 0, 0),
        "script": ("modified", 0, 0),
    }
    assert [path for path, file in files.items() if file.binary] == ["picture"]
    assert (files["new"].old_path, files["script"].new_mode) == ("old", "100755")


def test_awkward_names_are_shown_as_they_are_when_added_and_renamed(repo):
    for name in [*AWKWARD_NAMES, "two\nlines", "red\x1b[31m"]:
        repo.write(name, f"This is {name!r}.\n")
    shown = {*AWKWARD_NAMES, "two<U+000A>lines", "red<U+001B>[31m"}
    assert set(files_of(repo)) == shown

    repo.sh("git commit -qm Add; mkdir .moved; mv -- * .moved; mv .moved/README.md .")
    renames = {file.old_path: file.path for file in files_of(repo).values()}
    assert renames == {name: f".moved/{name}" for name in shown}


def test_tests_come_first_including_one_that_was_moved_away(repo):
    repo.commit({"tests/old.py": "assert True\n"}).sh("mv tests/old.py parked.py")
    repo.write("app.py", "a\n").write("expected.txt", "b\n").write("tests/test_app.py", "c\n")

    files = files_of(repo, test_paths=["expected.txt"])

    assert [(path, file.is_test) for path, file in files.items()] == [
        ("expected.txt", True),
        ("parked.py", True),
        ("tests/test_app.py", True),
        ("app.py", False),
    ]


def test_a_huge_file_is_cut_and_does_not_hide_the_next(repo):
    repo.write("huge", "a line\n" * 200_000).write("small", "one\n")

    huge, small = files_of(repo).values()

    assert (huge.cut, huge.added, small.cut, small.hunks) == (
        True,
        200_000,
        False,
        "@@ -0,0 +1 @@\n+one\n",
    )


@pytest.mark.exhaustive
def test_the_page_sets_the_tests_apart_and_numbers_the_lines(repo, page):
    repo.commit({"app.txt": "".join(f"line {n}\n" for n in range(1, 21)), "old.txt": "old\n"})
    repo.plan("- [ ] T1 Change things").worker(
        r"""sed 's/line 10/line ten/' app.txt > next; mv next app.txt; mv old.txt 'new <b>.txt'
        mkdir tests; echo true > tests/app.sh; printf '\0' > logo.bin; seq 1000 > long.txt"""
    ).agentkit("run", "T1", "--no-land")
    press(item(page, "T1"), "Review")
    others = page.get_by_role("region", name="Other changes")

    tests = page.get_by_role("region", name="Changes to tests")
    expect(tests.locator("summary")).to_have_text(["tests/app.shadded+1 −0"])
    expect(others.locator("summary")).to_have_text(
        [
            "app.txtmodified+1 −1",
            "logo.binbinaryadded",
            "long.txtadded+1,000 −0",
            "old.txt → new <b>.txtrenamed+0 −0",
        ]
    )
    expect(others.locator(".added")).to_have_text(["+line ten"])
    expect(others.locator(".added [data-number]")).to_have_attribute("data-number", "10")
    others.get_by_text("long.txt").click()
    expect(others.locator(".added")).to_have_count(1001)
