TRIMTAB ?= trimtab

.PHONY: build test

build:
	rustup target list --installed | grep -qx wasm32-wasip2 || rustup target add wasm32-wasip2
	cargo build --release --target wasm32-wasip2 --target-dir target
	cp target/wasm32-wasip2/release/CRATE_NAME.wasm module.wasm

test: build
	cargo test
	$(TRIMTAB) test scenario.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml
