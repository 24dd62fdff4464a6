"""How an ACP agent's permission request is read."""

from acp import schema

from agentkit.providers.acp.permissions import ToolCall


def test_an_edit_that_does_not_say_its_kind_is_guarded_too():
    diff = {"type": "diff", "path": "/elsewhere", "newText": ""}
    news = schema.ToolCallUpdate.model_validate({"toolCallId": "1", "content": [diff]})

    assert ToolCall().updated(news).kind == "edit"
