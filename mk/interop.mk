# The official A2A SDKs: Python's latest, 1.3 and 0.3 in target/interop, and JavaScript's in tests/interop.

.PHONY: interop-tools
tools: interop-tools
interop-tools: $(patsubst %,target/interop/%/installed,py1 py13 py03) tests/interop/node_modules/.package-lock.json

target/interop/%/installed: tests/interop/%.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	touch $@

tests/interop/node_modules/.package-lock.json: tests/interop/package-lock.json
	npm ci --prefix tests/interop --ignore-scripts

# The A2A clients of agent frameworks. Their dependencies conflict, so each has its own environment.
CLIENT_FRAMEWORKS := $(basename $(notdir $(wildcard tests/interop/frameworks/*.txt)))

.PHONY: client-frameworks
test-all: client-frameworks
client-frameworks: $(patsubst %,target/client-frameworks/%/installed,$(CLIENT_FRAMEWORKS))

target/client-frameworks/%/installed: tests/interop/frameworks/%.txt | $(VENV)/installed
	python3 -m venv --clear --without-pip $(@D)
	$(VENV)/bin/uv pip install --quiet --system-certs --python $(@D)/bin/python --requirement $<
	touch $@
