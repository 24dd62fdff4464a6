"""Recognising a task that asks for a person's approval."""

import pytest

from agentkit.core.plan.approvals import asks_for_approval


@pytest.mark.parametrize(
    "text",
    [
        "Get approval from the security team",
        "[US1] Obtain the product owner's sign-off on the API",
        "Wait for user approval before implementing",
        "Stakeholder sign-off",
        "Review and approve the migration plan",
        "Maintainer approves the proposal",
        "The design must be approved first.",
        "Final security review and sign-off",
        "Stakeholder review and approval",
        "Get PR reviewed and approved",
        "Proposal approved by the team",
        "Design review\n- Get approval from the owner before Phase 2",
        "Verify the design and get sign-off",
    ],
)
def test_an_approval_is_recognised(text):
    assert asks_for_approval(text)


@pytest.mark.parametrize(
    "text",
    [
        "Manually verify the approve button on a phone",
        "Manual test: approval dialog opens",
        "Manual test: manager approves an expense",
        "Walk through the app\n- The order shows as approved.",
        "Check by hand that approved orders show in green",
        "Run manual validation using quickstart.md scenarios",
    ],
)
def test_a_feature_about_approvals_is_none(text):
    assert not asks_for_approval(text)
