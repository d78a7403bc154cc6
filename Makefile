export CGO_ENABLED := 0

.PHONY: build test lint bench

build:
	go build -trimpath -o bin/thalweg ./cmd/thalweg

test:
	go test ./...

lint:
	@untidy=$$(gofmt -l cmd dsl examples plugins runtime stdlib); test -z "$$untidy" || { echo "gofmt would change: $$untidy"; exit 1; }
	go vet ./...
	go tool -modfile=.ci/tools.mod staticcheck ./...

# ONLY picks workloads by a regular expression. PYTHON names an interpreter that has the peers already.
PYTHON ?= .cache/peers/bin/python

bench: build $(filter .cache/%,$(PYTHON))
	go run ./examples/bench -python $(PYTHON) -only '$(ONLY)'
	go test -run '^$$' -bench Plugin ./plugins/host ./cmd/thalweg

.cache/peers/bin/python: examples/bench/peers/requirements.txt
	python3 -m venv .cache/peers
	.cache/peers/bin/python -m pip install --quiet -r $< || { rm -rf .cache/peers; exit 1; }
