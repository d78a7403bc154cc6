export CGO_ENABLED := 0

.PHONY: build test lint

build:
	go build -trimpath -o bin/thalweg ./cmd/thalweg

test:
	go test ./...

lint:
	@untidy=$$(gofmt -l cmd dsl examples plugins runtime stdlib); test -z "$$untidy" || { echo "gofmt would change: $$untidy"; exit 1; }
	go vet ./...
	go tool -modfile=.ci/tools.mod staticcheck ./...
