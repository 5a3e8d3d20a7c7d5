"""An MCP server on standard input and output, which only lists six tools."""

import json
import sys

TOOLS = [
    {
        "name": f"count_{item}",
        "description": f"Count the {item} on each shelf, and say where it is running low. " * 5,
        "inputSchema": {"type": "object", "properties": {"shelf": {"type": "string"}}},
    }
    for item in ("flour", "salt", "tea", "rice", "honey", "eggs")
]
HELLO = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shelves", "version": "1"}}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {"tools": TOOLS}
        if request["method"] == "initialize":
            result = HELLO | {"protocolVersion": request["params"]["protocolVersion"]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
