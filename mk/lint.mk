# The linters for Python and JavaScript.

.PHONY: language-lint

tools: node_modules/.package-lock.json
lint: language-lint

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

target/python-bindings/wit_world/__init__.py: $(wildcard wit/*.wit) $(VENV)/installed
	rm -rf target/python-bindings
	$(VENV)/bin/componentize-py --wit-path wit --world plugin --bindings-module wit_world bindings target/python-bindings

# Each agent is a module named `agent`, so mypy takes them one at a time.
language-lint: $(VENV)/installed node_modules/.package-lock.json target/python-bindings/wit_world/__init__.py
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy plugins/sdk/python
	for agent in $$(git ls-files 'examples/*.py' 'host/assets/*/agent.py' ':!*/frameworks/*'); do $(VENV)/bin/mypy $$agent || exit; done
	npx biome ci
	npx tsc
