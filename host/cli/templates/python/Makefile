TRIMTAB ?= trimtab
# A module that probes needs `live`.
WORLD ?= pure
COMPONENTIZE = VIRTUAL_ENV=$(CURDIR)/.venv .venv/bin/componentize-py --quiet -d vendor/wit/json

.PHONY: build test lint

build: .venv/installed
	$(COMPONENTIZE) -w $(WORLD) componentize -p . -p vendor/sdk trimtab._component -o module.wasm

test: build
	.venv/bin/python -m unittest
	$(TRIMTAB) test scenario.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml

lint: .venv/installed
	.venv/bin/pip install --quiet --disable-pip-version-check mypy==2.5.0 ruff==0.17.8
	.venv/bin/ruff check --line-length 120 .
	.venv/bin/mypy --strict app.py

# The last line lets the unit tests and editors find the SDK.
.venv/installed: requirements.txt
	python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
	echo ../../../../vendor/sdk > $$(echo .venv/lib/python*/site-packages)/trimtab.pth
	touch $@
