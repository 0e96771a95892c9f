# `make test` needs Rust (through rustup), a C compiler, Python 3.11 or later and Node.js 26 or later.

STOCK := reverse echo ticker assistant
GUESTS := $(STOCK) conformance misbehave probe
WASM := wasm32-wasip2
VENV := target/venv

# Projects that `warren build` builds here share one copy of each toolchain.
export WARREN_TOOLCHAINS := $(CURDIR)/target/toolchains

# $(call sdk-sources,LANGUAGE): what a plugin that `warren build` makes depends on.
sdk-sources = $(shell find wit plugins/sdk/$(1) host/src/author -type f -not -name '*.pyc')

# $(call apt-install,PACKAGES)
apt-install = { \
	command -v apt-get >/dev/null || { echo "Install $(1), and put the programs on the path." >&2; exit 1; }; \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	$$sudo apt-get update -qq && $$sudo env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 $(1); }

.PHONY: run check build warren-debug plugins wasm-target test test-all tools lint

# The `dev` profile, since `release` takes half as long again to build.
run: plugins
	cargo build --locked --package warren-host
	mkdir -p target/stock
	cp $(patsubst %,target/plugins/%.wasm,$(filter-out assistant,$(STOCK))) target/stock/
	target/debug/warren serve target/stock --config examples/stock/warren.toml --data .warren

build: plugins
	cargo build --locked --release --package warren-host

# The fast local loop. It needs only Rust.
check:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo test --locked --workspace --lib

# With the tests, whose dependencies add features: the host's would otherwise be compiled twice.
warren-debug:
	cargo build --locked --workspace --all-targets

plugins: wasm-target
	cargo build --locked --profile plugin --target $(WASM) $(addprefix --package ,$(GUESTS))
	mkdir -p target/plugins
	cp -p $(patsubst %,target/$(WASM)/plugin/%.wasm,$(GUESTS)) target/plugins/

wasm-target:
	@test -d "$$(rustc --print target-libdir --target $(WASM))" || rustup target add $(WASM)

# Each file adds its own prerequisites to `tools`, `lint` and `test`.
include $(wildcard mk/*.mk)

lint: tools wasm-target
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --target $(WASM) --package warren-sdk $(addprefix --package ,$(GUESTS)) -- -D warnings

# Most scenarios wait on other processes, so more run at once than there are cores.
test: tools lint plugins warren-debug
	cargo test --locked --workspace --no-fail-fast -- --test-threads 4

# Adds the scenarios that build each framework, which take too long for every change.
test-all: test
	cargo test --locked --workspace --no-fail-fast -- --ignored slow_ --test-threads 2
