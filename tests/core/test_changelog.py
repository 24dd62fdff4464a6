"""Both sides' additions to a changelog are kept whole, under the headings that they were given."""

import random

import pytest

from agentkit.core.changelog.merge import merge
from agentkit.core.changelog.reader import is_changelog

TOP = "# Changelog\n\n"
UNRELEASED = "## Unreleased\n\n"
OLD = "## 1.0.0\n\n### Added\n\n- old\n"


def merged(base, target, task):
    result = merge(base.encode(), target.encode(), task.encode())
    return None if result is None else result.decode()


def test_changelogs_are_known_by_name():
    names = (
        "CHANGELOG.md a/b/ChangeLog NEWS changes.rst History.txt RELEASE_NOTES release-notes.adoc"
    )
    others = "history.py changes.json news.html NEWS/index.md newsletter.md history.db CHANGELOG.sh"

    assert all(map(is_changelog, [*names.split(), "CHANGELOG-1.2.md", "CHANGELOG.zh-CN.md"]))
    assert not any(map(is_changelog, others.split()))


ADDITIONS = {
    "lines": ("- old\n{}", "- a\n", "- b\n", "- a\n- b\n"),
    "shared lines": ("- old\n  PR\n{}", "- a\n  PR\n", "- b\n  PR\n", "- a\n  PR\n- b\n  PR\n"),
    "a continued entry": ("- old\n{}", "- a\n", "  more\n", "  more\n- a\n"),
    "an entry that is there already": ("- old\n{}", "- a\n- b\n", "- a\n", "- a\n- b\n"),
    "an entry that only starts alike": ("- old\n{}", "- a\n  b\n", "- a\n", "- a\n  b\n- a\n"),
    "an empty section": (UNRELEASED + "{}" + OLD, "- a\n\n", "- b\n\n", "- a\n- b\n\n"),
    "a loose list": (TOP + "{}- old\n", "- a\n\n", "- b\n\n", "- a\n\n- b\n\n"),
    "the same headings": (
        TOP + "{}" + OLD,
        UNRELEASED + "### Added\n\n- a\n\n",
        UNRELEASED + "### Added\n\n- b\n\n",
        UNRELEASED + "### Added\n\n- a\n- b\n\n",
    ),
    "some of the same headings": (
        UNRELEASED + "{}" + OLD,
        "### Added\n\n- a\n\n### Fixed\n\n- f\n\n",
        "### Added\n\n- b\n\n",
        "### Added\n\n- a\n- b\n\n### Fixed\n\n- f\n\n",
    ),
    "other headings at the end": (
        "## Unreleased\n{}",
        "\n### Added\n\n- a\n",
        "\n### Fixed\n\n- b\n",
        "\n### Added\n\n- a\n\n### Fixed\n\n- b\n",
    ),
    "underlined headings": (
        "News\n====\n\n{}1.0\n---\n\n* old\n",
        "Next\n----\n\n* a\n\n",
        "Next\n----\n\n* b\n\n",
        "Next\n----\n\n* a\n* b\n\n",
    ),
    "comments in code": (
        "- old\n{}",
        "- a\n```\n# run\na\n```\n",
        "- b\n```\n# run\nb\n```\n",
        "- a\n```\n# run\na\n```\n- b\n```\n# run\nb\n```\n",
    ),
    "a new file": (
        "{}",
        TOP + "Notable changes.\n\n- a\n",
        TOP + "Notable changes.\n\n- b\n",
        TOP + "Notable changes.\n\n- a\n- b\n",
    ),
    "a new plain file": ("{}", "News\n- a\n", "News\n- b\n", "News\n- a\n- b\n"),
    "a release": (UNRELEASED + "{}- old\n", "## 1.1.0\n\n", "- b\n", "- b\n\n## 1.1.0\n\n"),
    "a plain release": ("{}* old\n", "Version 1.1\n", "Fix b\n", "Fix b\nVersion 1.1\n"),
    "a release of an unknown form": ("{}* old\n", "Spring\n", "* b\n", "* b\nSpring\n"),
    "a release and a new section": (
        TOP + "{}" + OLD,
        "## 1.1.0\n\n- a\n\n",
        UNRELEASED + "- b\n\n",
        UNRELEASED + "- b\n\n## 1.1.0\n\n- a\n\n",
    ),
}


@pytest.mark.parametrize("case", ADDITIONS)
def test_lines_added_at_one_place_are_combined(case):
    file, target, task, both = ADDITIONS[case]

    assert merged(file.format(""), file.format(target), file.format(task)) == file.format(both)


CONFLICTS = {
    "both edit a line": ("- a\n", "- b\n", "- c\n"),
    "one edits the line above": ("- a\n", "- A\n- b\n", "- a\n- c\n"),
    "one of two places is a real conflict": ("a\nb\nc\n", "A\nb\nc\nd\n", "Ä\nb\nc\ne\n"),
    "the section got a version": (
        UNRELEASED + "- old\n",
        "## 1.1.0\n\n- old\n- a\n",
        UNRELEASED + "- old\n- b\n",
    ),
    "a release was cut above": (
        UNRELEASED + "- old\n",
        UNRELEASED + "## 1.1.0\n\n- old\n- a\n",
        UNRELEASED + "- old\n- b\n",
    ),
    "two headings for the same entries": ("- old\n", "## 1.1\n- old\n", "## 2.0\n- old\n"),
    "a script": ("#!/bin/sh\n", "#!/bin/sh\na\n", "#!/bin/sh\nb\n"),
    "binary": ("data\0\n", "data\0\na\n", "data\0\nb\n"),
}


@pytest.mark.parametrize("case", CONFLICTS)
def test_anything_else_is_left_to_a_worker(case):
    assert merged(*CONFLICTS[case]) is None


def test_edits_elsewhere_are_kept():
    assert merged("a\nb\nc\nd\n", "A\nb\nc\nd\ne\n", "a\nb\nd\nf\n") == "A\nb\nd\ne\nf\n"


@pytest.mark.parametrize(("end", "expected"), [("", "a\nb\nc"), ("\n", "a\nb\nc\n")])
def test_a_missing_final_newline_joins_no_lines(end, expected):
    assert merged("a", "a\nb", f"a\nc{end}") == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "cp1252"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_the_encoding_and_the_line_endings_stay(mark, encoding, ending):
    def file(top):
        return f"{mark}{top}## 1.0\n- é\n".replace("\n", ending).encode(encoding)

    target, task = file("## Next\n- ä…\n\n"), file("## Next\n- ö\n\n")

    assert merge(file(""), target, task) == file("## Next\n- ä…\n- ö\n\n")


def test_a_task_can_remove_the_byte_order_mark_and_the_final_newline():
    assert merged("\ufeffa\nb\n", "\ufeffa\nx\nb\n", "a\nb") == "a\nx\nb"


ENTRIES = [
    "- {0}\n",
    "- {0}\n  Thanks!\n",
    "- {0}\n  - shared\n  - {0} again\n\n  Thanks!\n",
    "* {0}\n\n",
    "2024-01-01  Ada\n\n\t* {0}\n\n",
    "pkg (1.0) unstable\n\n  * {0}\n\n -- Ada\n\n",
]
SECTIONS = ("Added", "Changed", "Fixed")


def render(sections):
    parts = (f"### {name}\n\n{''.join(sections[name])}\n" for name in SECTIONS if sections[name])
    return TOP + UNRELEASED + "".join(parts) + OLD


@pytest.mark.parametrize("seed", range(4))
def test_entries_of_many_tasks_stay_whole_and_in_their_sections(seed):
    chance = random.Random(seed)
    for _ in range(60):
        form = chance.choice(ENTRIES)
        old = {
            name: [form.format(f"old {name} {n}.") for n in range(chance.randrange(3))]
            for name in SECTIONS
        }
        expected = [(name, entry) for name in SECTIONS for entry in old[name]]
        base = target = render(old)
        for task in range(chance.randint(2, 5)):
            edited = {name: list(entries) for name, entries in old.items()}
            for name in chance.sample(SECTIONS, chance.randint(1, 2)):
                entry = form.format(f"new {name} {task}.")
                edited[name].insert(chance.choice((0, len(edited[name]))), entry)
                expected.append((name, entry))
            result = merged(base, target, render(edited))
            assert result is not None, (base, target, render(edited))
            target = result

        sections = target.removesuffix(OLD).split("### ")[1:]
        for name, entry in expected:
            homes = [text.split()[0] for text in sections if entry.rstrip() + "\n" in text]
            assert homes == [name], (base, target)
        lines = [line for text in sections for line in text.splitlines()[1:] if line]
        written = [line for _, entry in expected for line in entry.splitlines() if line]
        assert sorted(lines) == sorted(written), (base, target)
        assert len(sections) == len({name for name, _ in expected}), (base, target)
