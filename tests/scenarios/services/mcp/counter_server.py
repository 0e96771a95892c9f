"""A stdio server whose every tool call returns the number of calls in this process.

With the argument `hang` or `exit`, it does that if the first request is not `initialize`.
"""

import json
import sys

call_count = 0
for index, line in enumerate(sys.stdin):
    request = json.loads(line)
    response: dict[str, object] = {"error": {"code": -32601, "message": "no such method"}}
    if request["method"] == "initialize":
        server = {"name": "counter", "version": "1"}
        response = {"result": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": server}}
    elif request["method"] == "tools/call":
        call_count += 1
        response = {"result": {"content": [{"type": "text", "text": str(call_count)}]}}
    elif index == 0 and len(sys.argv) > 1:
        if sys.argv[1] == "hang":
            sys.stdin.read()
        sys.exit(1)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
