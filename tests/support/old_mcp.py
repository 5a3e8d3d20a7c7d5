"""An MCP server of protocol 2025-11-25, on stdio. Its one tool changes when it is called."""

import json
import sys


def send(**fields):
    print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


if __name__ == "__main__":
    tool = "first"
    for request in map(json.loads, sys.stdin):
        match request.get("method"), request.get("id"):
            case _, None:
                pass
            case "initialize", number:
                result = {
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "old", "version": "1"},
                }
                send(id=number, result=result)
            case "tools/list", number:
                send(
                    id=number, result={"tools": [{"name": tool, "inputSchema": {"type": "object"}}]}
                )
            case "tools/call", number:
                tool = "second"
                send(id=number, result={"content": []})
                send(method="notifications/tools/list_changed")
            case _, number:
                send(id=number, error={"code": -32601, "message": "Method not found"})
