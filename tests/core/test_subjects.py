"""The usual forms of a commit's subject."""

import pytest

from agentkit.core.subjects import candidate_subjects


@pytest.mark.parametrize(
    "title", ["", "...", "[P]", "ß", "設定" * 90, "Add " + "word " * 90, "{id}"]
)
def test_any_title_gives_subjects_that_fit(title):
    assert all(
        0 < len(form) <= 72 for form in candidate_subjects("T1", title, is_unchanged=False)[1:]
    )
