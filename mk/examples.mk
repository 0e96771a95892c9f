# The examples' agents and tools.

.PHONY: example-host example-trip-planner example-incidents example-browser example-multi-tenant

test: example-trip-planner example-incidents example-browser

GUESTS += currency

# Which `warren` builds the agents. Each run.sh asks for the release build.
EXAMPLE_PROFILE := debug
example-host: $(if $(filter release,$(EXAMPLE_PROFILE)),build,warren-debug plugins)

TRIP_AGENTS := $(patsubst %,target/plugins/%.wasm,planner flights hotels guide)

example-trip-planner: $(TRIP_AGENTS) example-host
example-incidents: target/plugins/incidents.wasm example-host
example-browser: examples/browser/node_modules/.package-lock.json example-host
example-multi-tenant: example-host

build-example = target/$(EXAMPLE_PROFILE)/warren build $(<D) --output $@

# So that prerequisites can use the stem.
.SECONDEXPANSION:
$(TRIP_AGENTS): target/plugins/%.wasm: $$(wildcard examples/trip-planner/$$*/*.*) \
		$$(call sdk-sources,$$(if $$(wildcard examples/trip-planner/$$*/*.py),python,js)) | example-host
	$(build-example)

target/plugins/incidents.wasm: $(wildcard examples/incidents/agent/*.ts) $(call sdk-sources,js) | example-host
	$(build-example)

examples/browser/node_modules/.package-lock.json: examples/browser/package-lock.json
	npm ci --prefix examples/browser --ignore-scripts --no-audit --no-fund
