# `make bench CASES="small grpc"` runs some of the cases. It needs Linux, two cores and wrk.

.PHONY: bench bench-host peers wrk

# `release` builds in a fraction of the time.
export BENCH_PROFILE ?= dist

bench-host: plugins
	cargo build --locked --profile $(BENCH_PROFILE) --package warren-host

bench: bench-host peers wrk interop-tools postgres-tools target/plugins/reverse-python.wasm target/plugins/reverse-js.wasm
	python3 tests/bench/run.py $(CASES)

peers:
	cargo build --locked --release --manifest-path tests/bench/peers/rust/Cargo.toml --target-dir target/peers

wrk:
	@command -v wrk >/dev/null || $(call apt-install,wrk)

# The agents that `warren new` makes.
target/plugins/reverse-%.wasm: $(shell git ls-files plugins/sdk wit) | bench-host
	rm -rf target/reverse-$*
	cd target && $(BENCH_PROFILE)/warren new reverse-$* --lang $* && cd reverse-$* && ../$(BENCH_PROFILE)/warren build
	cp target/reverse-$*/reverse-$*.wasm $@
