"""Run a tool and build its reply. Every reply is masked and kept small here."""

import json
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from mcp import types

from agentkit.core.errors import AgentkitError, to_user_error
from agentkit.mcp import full_results
from agentkit.mcp.call import Call
from agentkit.mcp.shorten import REPLY_SIZE, cut_lengths, shorten, size_of
from agentkit.mcp.tool import Tool


def reply_to(tool: Tool, call: Call, arguments: Mapping[str, Any]) -> types.CallToolResult:
    """Run a tool, and return its result or its error."""
    with closing(call):
        try:
            if not tool.is_read_only:
                call.refuse_worker(tool.name)
            return _result(tool, call, tool.function(call, tool.parse(arguments)))
        except Exception as caught:  # noqa: BLE001 (the caller gets a message, never a traceback)
            return _refusal(call, to_user_error(caught))


def _result(tool: Tool, call: Call, result: object) -> types.CallToolResult:
    shown = call.printable(result)
    if size_of(shown) > REPLY_SIZE:
        path = full_results.save(call.opened, shown) if call.opened else None
        whole, shown = shown, shorten(shown, REPLY_SIZE)
        shown |= {"truncated": cut_lengths(whole, shown), "full_result_file": path}
    has_failed = not tool.is_read_only and shown.get("ok") is False
    return types.CallToolResult(
        content=_as_text(shown), structured_content=shown, is_error=has_failed
    )


def _refusal(call: Call, error: AgentkitError) -> types.CallToolResult:
    """Send an error as text only: clients validate a structured result against the schema."""
    details = call.printable({"code": error.code, "message": error.message, "hint": error.hint})
    details["message"] = call.reword(details["message"])
    shown = {"error": shorten(details, REPLY_SIZE)}
    return types.CallToolResult(content=_as_text(shown), is_error=True)


def _as_text(shown: dict[str, Any]) -> list[types.ContentBlock]:
    return [types.TextContent(text=json.dumps(shown, ensure_ascii=False))]
