# The official MCP packages: the servers that plugins call, and the client that calls /mcp.

MCP_PACKAGES := $(patsubst %,tests/scenarios/%/node_modules/.package-lock.json,services/mcp delegation/peers)

# The Python SDK from before Streamable HTTP, and its latest release.
MCP_PYTHON_VERSIONS := legacy latest

tools: $(MCP_PACKAGES) $(patsubst %,target/mcp/%/installed,$(MCP_PYTHON_VERSIONS))

target/mcp/%/installed: tests/scenarios/services/mcp/%.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	touch $@

$(MCP_PACKAGES): %/node_modules/.package-lock.json: %/package-lock.json
	npm ci --prefix $* --ignore-scripts --no-audit --no-fund
