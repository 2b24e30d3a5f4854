TRIMTAB ?= trimtab

.PHONY: build test

build: node_modules
	npx tsx vendor/trimtab/build.ts hook.js metacontroller module.wasm

test: build
	$(TRIMTAB) simulate -m module.yaml -f state.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml

node_modules: package.json
	npm install --no-audit --no-fund --ignore-scripts
	touch $@
