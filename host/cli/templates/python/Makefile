TRIMTAB ?= trimtab
COMPONENTIZE := .venv/bin/componentize-py

.PHONY: build test

build: bindings
	$(COMPONENTIZE) -d wit -w pure componentize app -o module.wasm

test: build
	PYTHONPATH=bindings .venv/bin/python -m unittest
	$(TRIMTAB) test scenario.yaml

# The interface's types, for the unit test and for editors.
bindings:
	python3 -m venv .venv
	.venv/bin/pip install --quiet componentize-py==0.25.1
	$(COMPONENTIZE) -d wit -w pure bindings bindings
