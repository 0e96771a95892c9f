# Builds $(OUT)/c-agent.wasm. The guide docs/guides/c.md says where to get the three tools.

WIT_BINDGEN ?= wit-bindgen
ZIG ?= zig
JCO ?= jco
WIT ?= ../../wit
OUT ?= target

$(OUT)/c-agent.wasm: agent.c $(wildcard $(WIT)/*.wit)
	$(WIT_BINDGEN) c $(WIT) --world plugin --out-dir $(OUT)/build
	$(ZIG) cc -target wasm32-wasi -mexec-model=reactor -Os -s -Wall -Werror -I $(OUT)/build -o $(OUT)/build/core.bin \
		agent.c $(OUT)/build/plugin.c $(OUT)/build/plugin_component_type.o
	$(JCO) new $(OUT)/build/core.bin --wasi-reactor -o $@
