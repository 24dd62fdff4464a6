"""An MCP server with one tool, `count`, which answers with the server's first argument."""

import sys

from mcp.server.mcpserver import MCPServer

if __name__ == "__main__":
    server = MCPServer("birds")
    server.tool(name="count")(lambda: sys.argv[1])
    server.run()
