TRIMTAB ?= trimtab
# A module that probes needs `live`.
WORLD ?= pure

.PHONY: build test lint

build: node_modules
	npx tsx vendor/trimtab/build.ts module.ts $(WORLD) module.wasm

test: build
	npx tsx --test *.test.ts
	$(TRIMTAB) test scenario.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml

lint: node_modules
	npx tsc
	npx biome check --error-on-warnings

node_modules: package.json
	npm install --no-audit --no-fund --ignore-scripts
	touch $@
