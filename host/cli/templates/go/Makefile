TRIMTAB ?= trimtab

.PHONY: build test lint

build:
	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -trimpath -ldflags=-s -o module.wasm
	$(TRIMTAB) componentize module.wasm -o module.wasm

test: build
	go test .
	$(TRIMTAB) test scenario.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml

lint:
	! gofmt -l . | grep .
	go vet . trimtab.dev/sdk/...
	GOOS=wasip1 GOARCH=wasm go vet . trimtab.dev/sdk/...
