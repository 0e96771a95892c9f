"""An MCP server on standard input and output, with one tool. Its result includes any `traceparent`."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    response = {"error": {"code": -32601, "message": "no such method"}}
    if request.get("method") == "initialize":
        server = {"name": "adder", "version": "1"}
        response = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
    elif request.get("method") == "tools/list":
        response = {"result": {"tools": [{"name": "add", "description": "Adds", "inputSchema": {"type": "object"}}]}}
    elif request.get("method") == "tools/call":
        texts = [str(sum(params["arguments"]["numbers"])), params.get("_meta", {}).get("traceparent", "")]
        response = {"result": {"content": [{"type": "text", "text": text} for text in texts if text]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
