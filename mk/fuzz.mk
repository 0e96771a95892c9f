# `make fuzz` runs each libFuzzer target in tests/fuzz for FUZZ_SECONDS, and `make fuzz-json` one. It needs a C++ compiler.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS := $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_TRIPLE = $(shell rustc --print host-tuple)
FUZZ_CARGO_FLAGS := --locked --manifest-path tests/fuzz/Cargo.toml --target-dir target/fuzz
COVERAGE_FLAGS := --cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
	-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
	-Cllvm-args=-sanitizer-coverage-trace-compares

.PHONY: fuzz fuzz-build fuzz-lint

fuzz: $(addprefix fuzz-,$(FUZZ_TARGETS))

# With `--target`, build scripts are not instrumented.
fuzz-build:
	RUSTFLAGS='$(COVERAGE_FLAGS)' cargo build $(FUZZ_CARGO_FLAGS) --release --features link --target $(FUZZ_TRIPLE)

fuzz-%: fuzz-build
	mkdir -p target/fuzz/corpus/$*
	target/fuzz/$(FUZZ_TRIPLE)/release/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -print_final_stats=1 \
		-artifact_prefix=target/fuzz/$*- target/fuzz/corpus/$* tests/fuzz/seeds/$*

lint: fuzz-lint

fuzz-lint:
	cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
	cargo clippy $(FUZZ_CARGO_FLAGS) -- -D warnings
