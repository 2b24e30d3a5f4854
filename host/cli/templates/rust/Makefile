TRIMTAB ?= trimtab

# With these the module names no folder of this machine, so that its digest is the same everywhere.
CRATES := $${CARGO_HOME:-$$HOME/.cargo}/registry/src
STD := $(shell rustc --print sysroot)/lib/rustlib/src/rust
COMMIT := $(shell rustc -vV | sed -n 's/^commit-hash: //p')
REMAP = $$(printf -- '--remap-path-prefix=%s=/crates ' $(CRATES)/*) --remap-path-prefix=$(STD)=/rustc/$(COMMIT)

.PHONY: build test

build:
	rustup target list --installed | grep -qx wasm32-wasip2 || rustup target add wasm32-wasip2
	cargo fetch
	RUSTFLAGS="$(REMAP)" cargo build --release --target wasm32-wasip2 --target-dir target
	cp target/wasm32-wasip2/release/CRATE_NAME.wasm module.wasm

test: build
	cargo test
	$(TRIMTAB) test scenario.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml
