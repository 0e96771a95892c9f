# The test guests that are not in Rust.

.PHONY: language-guests

test: language-guests

C_TOOLS := $(CURDIR)/target/c-tools

language-guests: $(patsubst %,target/plugins/%.wasm,probe-py probe-js probe-starlingmonkey web-js web-starlingmonkey c-agent)

target/plugins/probe-py.wasm: tests/guests/probe-py/agent.py $(call sdk-sources,python) | warren-debug
	target/debug/warren build $(<D) --output $@

target/plugins/probe-js.wasm: tests/guests/probe-js/agent.js $(call sdk-sources,js) | warren-debug
	target/debug/warren build $(<D) --output $@ --engine quickjs

target/plugins/probe-starlingmonkey.wasm: tests/guests/probe-js/agent.js $(call sdk-sources,js) | warren-debug
	target/debug/warren build $(<D) --output $@ --engine starlingmonkey

WEB_JS := $(shell find tests/guests/web-js -name '*.js' -not -path '*/.warren/*')

target/plugins/web-js.wasm: $(WEB_JS) $(call sdk-sources,js) | warren-debug
	target/debug/warren build tests/guests/web-js --output $@ --engine quickjs

target/plugins/web-starlingmonkey.wasm: $(WEB_JS) $(call sdk-sources,js) | warren-debug
	target/debug/warren build tests/guests/web-js --output $@ --engine starlingmonkey

target/plugins/c-agent.wasm: $(wildcard examples/c-agent/* wit/*.wit) $(C_TOOLS)/.installed | $(VENV)/installed
	$(MAKE) -C examples/c-agent OUT=$(C_TOOLS)/out WIT_BINDGEN=$(C_TOOLS)/bin/wit-bindgen \
		ZIG='$(CURDIR)/$(VENV)/bin/python -m ziglang' JCO=$(C_TOOLS)/node_modules/.bin/jco
	mkdir -p $(@D)
	cp $(C_TOOLS)/out/c-agent.wasm $@

$(C_TOOLS)/.installed:
	cargo install --locked --debug --root $(C_TOOLS) --no-default-features --features c wit-bindgen-cli@0.63.0
	npm install --prefix $(C_TOOLS) --no-audit --no-fund --ignore-scripts @bytecodealliance/jco@1.43.0
	touch $@
