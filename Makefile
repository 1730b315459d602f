# TLC_FLAGS=-no-download keeps `make tlc` and `make mutants` from fetching the TLC jar.
TLC_FLAGS ?=
# MUTANT_FLAGS go to checks/mutants, which lists them with -help.
MUTANT_FLAGS ?=
# BENCH names the benchmarks to run, by the start of their names. By default all run.
BENCH ?=
# gRPC's trace pages, which nothing serves, call methods by name, so the linker keeps every exported method for them.
SLIM = -tags grpcnotrace
# `make dist` builds for these platforms, into this directory.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
DIST_FLAGS ?= -trimpath $(SLIM)

.PHONY: build dist test linter lint race-objects race tlc mutants servers integration peers bench

# The checks compile what is released, so they share one set of compiled packages, and link without a C linker.
test linter lint tlc mutants integration: export CGO_ENABLED = 0
race-objects race: export CGO_ENABLED = 1
# `make lint` vets.
GO_TEST = go test -vet=off

build:
	CGO_ENABLED=0 go build $(SLIM) -o bin/culvert ./runtime/cmd/culvert

# Each archive takes its version from the binary in it, which has it from the repository's tags.
dist:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; mkdir -p "$(DIST)"; \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch \
			go build $(DIST_FLAGS) -buildvcs=auto -ldflags='-s -w' -o "$$stage/culvert" ./runtime/cmd/culvert; \
		version=$$(go version -m "$$stage/culvert" | awk '$$1 == "mod" { print $$3 }' | tr -d '()'); \
		name=culvert-$$version-$$os-$$arch; \
		mkdir "$$stage/$$name"; mv "$$stage/culvert" "$$stage/$$name"; cp -R README.md docs "$$stage/$$name"; \
		tar -czf "$(DIST)/$$name.tar.gz" -C "$$stage" "$$name"; \
		(cd "$(DIST)" && sha256sum "$$name.tar.gz") >>"$$stage/SHA256SUMS"; \
		echo "$(DIST)/$$name.tar.gz"; \
	done; \
	mv "$$stage/SHA256SUMS" "$(DIST)"

test:
	$(GO_TEST) ./...

LINTER = go -C .ci/lint tool -n golangci-lint
linter:
	$(LINTER)

# golangci-lint runs all of vet's analyzers, but reports nothing in generated code, which is in fsm and gen.
lint:
	go build ./...
	go vet -tags integration,tlc ./fsm/... ./gen/...
	"$$($(LINTER))" run ./...

# The tag gives Pebble the zstd of a release, in place of one in C that is slow to compile.
RACE = -race -tags pebblegozstd
# The packages that share memory between goroutines. The others would only be slower.
RACE_THREADED = ./runtime/store ./runtime/connector/... ./runtime/connectors/kafka ./runtime/connectors/jdbc
# These use testing/synctest. Go gives all timers of a bubble one race context, and the detector crashes when two threads
# fire timers at once. It finds races by their order, not by their timing, so one thread is enough for it.
RACE_BUBBLED = ./fsm/... ./runtime/engine ./runtime/vfs/... ./runtime/internal/server ./runtime/internal/cluster \
	./runtime/internal/shard ./runtime/internal/state ./runtime/connectors/file ./checks/linearizability

# Compiles what `make race` needs, and runs nothing.
race-objects:
	go list -export -test $(RACE) $(RACE_THREADED) $(RACE_BUBBLED) >/dev/null

race:
	$(GO_TEST) $(RACE) -short $(RACE_THREADED)
	$(GO_TEST) $(RACE) -short -cpu 1 $(RACE_BUBBLED)

tlc:
	go run ./gen/cmd/fsmcheck models $(TLC_FLAGS)
	$(GO_TEST) -count=1 -tags tlc -run TLC ./checks/traces

mutants:
	go run ./checks/mutants $(TLC_FLAGS) $(MUTANT_FLAGS)

servers:
	@set -e; for script in checks/integration/install/*.sh; do echo "$$script"; bash "$$script"; done

# One package at a time, since each starts servers of its own.
integration: servers
	$(GO_TEST) -count=1 -p 1 -timeout 15m -tags integration ./checks/integration/...

# What only the benchmarks need.
peers:
	@set -e; for script in checks/bench/install/*.sh; do echo "$$script"; sh "$$script"; done

bench: servers peers
	go run ./checks/bench $(BENCH)
