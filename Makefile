export CGO_ENABLED := 0

.PHONY: build test lint dist bench bench-avx2

build:
	go build -trimpath -o bin/thalweg ./cmd/thalweg

test:
	go test ./...

lint:
	@untidy=$$(gofmt -l cmd dsl examples plugins runtime stdlib); test -z "$$untidy" || { echo "gofmt would change: $$untidy"; exit 1; }
	go vet ./...
	go tool -modfile=.ci/tools.mod staticcheck ./...

# TARGETS picks some, as in TARGETS=darwin/arm64.
dist:
	bash .ci/dist $(TARGETS)

# ONLY picks workloads by a regular expression. PYTHON names an interpreter that has the peers already.
PYTHON ?= .cache/peers/bin/python

bench: build $(filter .cache/%,$(PYTHON))
	go run ./examples/bench -python $(PYTHON) -only '$(ONLY)'
	go test -run '^$$' -bench Plugin ./plugins/host ./cmd/thalweg

# The same, with Thalweg and the peers' compilers and libraries held to AVX2.
bench-avx2:
	THALWEG_BACKEND=avx2 XLA_FLAGS=--xla_cpu_max_isa=AVX2 ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 \
		MKL_ENABLE_INSTRUCTIONS=AVX2 NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= $(MAKE) bench

.cache/peers/bin/python: examples/bench/peers/requirements.txt
	python3 -m venv .cache/peers
	.cache/peers/bin/python -m pip install --quiet -r $< || { rm -rf .cache/peers; exit 1; }
