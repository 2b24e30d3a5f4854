TRIMTAB ?= trimtab
COMPONENTIZE = VIRTUAL_ENV=$(CURDIR)/.venv .venv/bin/componentize-py --quiet -d vendor/wit/json

.PHONY: build test

build: .venv/installed
	$(COMPONENTIZE) -w metacontroller componentize -p . -p vendor/sdk trimtab._metacontroller -o module.wasm

test: build
	$(TRIMTAB) simulate -m module.yaml -f state.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml

.venv/installed: requirements.txt
	python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
	touch $@
