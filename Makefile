# `cargo build` adds the wasm32-wasip2 target through rustup if it is missing.

EXAMPLES := version-annotation generation-gate deployed-flag workload endpoint-health cluster-version
TARGET := $(or $(CARGO_TARGET_DIR),target)

# With these a module names no folder of this machine. host/bundled/guests.rs does the same for the bundled ones.
CRATES := $${CARGO_HOME:-$$HOME/.cargo}/registry/src
STD = $(shell rustc --print sysroot)/lib/rustlib/src/rust
COMMIT = $(shell rustc -vV | sed -n 's/^commit-hash: //p')
REMAP = $$(printf -- '--remap-path-prefix=%s=/crates ' $(CRATES)/*) --remap-path-prefix=$(STD)=/rustc/$(COMMIT)

.PHONY: demo static dist image examples test test-dist test-crates lint advisories bench quick-bench python parity harm soak oldest schemas cargo-component

# Tells each bundled module's story on the memory cluster. A release build would take twice as long.
demo:
	cargo build --locked
	@for name in $(EXAMPLES); do \
	  printf '\n== %s\n' "$$name"; \
	  sed -n '/^#/!q; s/^# //p' examples/$$name/state.yaml; \
	  printf '\n$$ trimtab simulate -f examples/%s -m examples/%s/module.yaml\n' "$$name" "$$name"; \
	  $(TARGET)/debug/trimtab simulate -f examples/$$name -m examples/$$name/module.yaml || exit; \
	done

# The static binaries. zig compiles their C and links them, for either architecture on either.
ARCHITECTURES := x86_64 aarch64
TRIPLES := $(ARCHITECTURES:%=%-unknown-linux-musl)
binary = $(TARGET)/$(1)-unknown-linux-musl/release/trimtab
BUILDS := $(foreach architecture,$(ARCHITECTURES),$(architecture)=$(call binary,$(architecture)))
static: target/zig/.installed
	rustup target add $(TRIPLES)
	PATH="$(CURDIR)/target/zig/bin:$$PATH" cargo zigbuild --locked --release $(TRIPLES:%=--target %)
target/zig/.installed: host/cli/requirements.txt
	python3 -m venv target/zig
	target/zig/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

# Each leaves its result in target/dist.
dist: static
	for build in $(BUILDS); do host/cli/package archive $(TARGET)/dist $$build || exit; done
	host/cli/package chart $(TARGET)/dist $(call binary,$(shell uname -m))
image: static
	host/cli/package image $(TARGET)/dist $(BUILDS)

# Tests those very files. It needs qemu-user, and the right to answer DNS on port 53 of loopback.
test-dist: dist image
	tests/programs
	$(TEST) --test installed -- --ignored packages::

# Builds the example modules that are not bundled, each beside its source.
examples:
	cargo fetch --locked --quiet
	RUSTFLAGS="$(REMAP)" cargo build --locked --profile guest --target wasm32-wasip2 --target-dir $(TARGET)/guests -p trimtab-examples --examples
	@for built in $(TARGET)/guests/wasm32-wasip2/guest/examples/*.wasm; do \
	  case $${built##*/} in *-*) continue;; esac; \
	  name=$$(basename $$built .wasm | tr _ -); \
	  if [ -d examples/$$name ]; then cp $$built examples/$$name/$$name.wasm; else cp $$built examples/naive/$$name.wasm; fi; \
	done

# The live tests install their control plane on first use; see tests/control-plane.
# cargo reports a skipped test as passed, so the tests note their own skips in this file.
SKIPPED := target/skipped-tests
TEST := MAKEFLAGS= cargo test --locked --workspace --no-fail-fast
# These run three at a time and in this order, so that one computes while another waits.
SUITES := installed languages clusters commands
# The live tests mostly wait.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc 2>/dev/null || echo 4) + 2)))
test:
	tests/programs
	@rm -f $(SKIPPED)
	$(TEST) --no-run
	@$(MAKE) --no-print-directory -k -j3 $(if $(filter output-sync,$(.FEATURES)),-O) $(SUITES:%=test-%) test-crates; status=$$?; \
	  if [ -s $(SKIPPED) ]; then printf '\nSkipped, although counted as passed above:\n'; sort -u $(SKIPPED); \
	  else printf '\nNo test was skipped.\n'; fi; \
	  exit $$status
$(SUITES:%=test-%): test-%:
	$(TEST) --test $*
test-crates:
	SUITES='$(SUITES)' $(TEST) --config 'target."cfg(unix)".runner = "tests/unless-suite"'

lint: python
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --profile guest --target wasm32-wasip2 --target-dir $(TARGET)/guests -p trimtab-sdk -- -D warnings
	cargo clippy --locked --profile guest --target wasm32-wasip2 --target-dir $(TARGET)/guests -p trimtab-cel -- -D warnings
	cargo package --locked --allow-dirty -p trimtab-conventions -p trimtab-sdk
	cargo deny --locked --workspace check licenses bans sources
	shellcheck .ci/run tests/control-plane tests/programs tests/unless-suite tests/frozen/freeze* host/cli/package
	actionlint .github/workflows/release.yaml docs/gitops/pull-request.yaml
	target/python/bin/ruff check --no-cache tests/benches tests/kit

# Not part of `lint`, because it fetches the RustSec database and CI has no internet.
advisories:
	cargo deny --locked --workspace check advisories

# Prints the table in docs/performance.md, and draws target/release/performance.svg.
bench:
	cargo bench --locked --bench bench -- $(ONLY)

# The costs that a change to the engine moves, at a fifth of the size and with no kopf.
quick-bench:
	BENCH_DIVISOR=5 BENCH_ROUNDS=2 BENCH_NO_KOPF=1 $(MAKE) bench ONLY="versions owners decision plan"

# The benchmarks' Python peer, and its linters.
python: target/python/.installed
target/python/.installed: tests/requirements.txt
	python3 -m venv target/python
	target/python/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

# Compares the memory cluster with a real server on more requests than `make test` does.
parity:
	PARITY_OPERATIONS=12000 PARITY_SCHEMAS=200 cargo test --locked --workspace --test clusters random_

# Random policies over users' objects, which must end as their twins do. `make test` runs 80 rounds.
harm:
	HARM_ROUNDS=1000 cargo test --locked --workspace --test clusters no_harm::

# Ten minutes of random edits and faults on an installed host. `make test` strikes with each fault once.
soak:
	SOAK_SECONDS=600 cargo test --locked --workspace --test installed soak:: -- --nocapture

# Runs the live tests on the oldest Kubernetes that is supported. Those that are left out
# hold our offline copy of 1.34 to a server, or need ValidatingAdmissionPolicies.
oldest:
	KUBERNETES_VERSION=1.29 cargo test --locked --workspace --no-fail-fast --test clusters --test installed -- \
	  --skip cel::the_server --skip random_schemas:: --skip random_parity:: \
	  --skip admission::enforcement:: --skip admission::verdicts:: --skip no_violator_gets_in

# Rewrites the table of built-in kinds from a real server's OpenAPI.
schemas:
	cargo test --locked --workspace --test clusters -- --ignored regenerate_the_builtin_table

# Shows that the host also loads what `cargo component build` makes, and that it decides alike.
PLAN = $(TARGET)/debug/trimtab plan -o json --now 2026-01-01T00:00:00Z -f examples/version-annotation
cargo-component:
	command -v cargo-component || cargo install --locked cargo-component
	cargo build --locked
	cargo component build --locked --profile guest -p version-annotation
	$(PLAN) -m version-annotation >$(TARGET)/bundled-plan.json
	$(PLAN) -m $(TARGET)/wasm32-wasip1/guest/version_annotation.wasm | diff $(TARGET)/bundled-plan.json -
	@echo "the component from cargo-component decides as the bundled one does"
