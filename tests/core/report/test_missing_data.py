"""Recognising a summary that says that the worker lacked data."""

import pytest

from agentkit.core.report.missing_data import says_data_was_missing


@pytest.mark.parametrize(
    ("summary", "is_limited"),
    [
        ("Done.\n**Missing data:** the price list", True),
        ("Data validation could not run: the dataset is not available here.", True),
        ("The data for the validation was missing.", True),
        ("I skipped the slow test, since its fixtures are absent.", True),
        ("Done.\nMissing data: none", False),
        ("Added validation for missing data.", False),
        ("The data is parsed now. I could not find the missing import.", False),
    ],
)
def test_missing_data_is_told_from_talk_of_it(summary, is_limited):
    assert says_data_was_missing(summary) == is_limited
