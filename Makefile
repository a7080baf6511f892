# One set of compiler flags for every target, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
VERSION ?= $(shell scripts/release/version)
BINARY ?= bin/kubeadm-finalize
RUN ?= .
LABS ?= 1
PAIRS ?= 15
FUZZTIME ?= 30s
GOLANGCI_LINT ?= golangci-lint
# These play long histories one step at a time, which takes five times as long with -race. The shorter tests cover the same code.
LONG_HISTORIES := TestHistories|TestTurns|TestRestarts|TestNoHistoryLeavesANodeWorse|TestStaticPods|TestExitCodes|TestARefusalGives|TestPromises
LONG_HISTORIES := $(LONG_HISTORIES)|TestNoOrderOfCommands|TestEveryCheck|TestARotationThat|TestAFailedRequest|TestTheSecondNode|TestAdviceCan
LONG_HISTORIES := $(LONG_HISTORIES)|TestASecondRotation|TestALostAnnouncement|TestCopiesThatFlags|TestAControlPlanesServing
LONG_HISTORIES := $(LONG_HISTORIES)|TestAdviceEnds|TestOneCommand|TestGoingBack|TestSaKey|TestARotationAfter|TestAWorkerCanBe|TestEveryNodeNames
LONG_HISTORIES := $(LONG_HISTORIES)|TestStatusIsHealthyOnlyIf|TestConnections$$|TestNoCertificateEnds

.PHONY: help build test race lint vendor-check e2e soak fuzz demo bench bench-rotation bench-fleet dashboard screenshot image package clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' Makefile

# gRPC's debug pages use html/template, which keeps the linker from dropping unused methods. Without them the binary is 20 MB smaller.
build: ## Write the static binary, bin/kubeadm-finalize
	go build -tags grpcnotrace -ldflags '-s -w -X main.version=$(VERSION) -X main.commit=$(COMMIT)' -o $(BINARY) ./cmd/kubeadm-finalize

# Without -count=1, go test records every file that the histories open, and spends minutes on that list for its cache.
test: ## Run the tests that need only Go
	go test -count=1 -timeout 30m -run '$(value RUN)' ./...

race: ## Run the shorter of those tests with the race detector; needs a C compiler
	CGO_ENABLED=1 go test -race -count=1 -timeout 20m -run '$(value RUN)' -skip '$(LONG_HISTORIES)' ./...

lint: ## Run gofmt, go vet, golangci-lint and shellcheck
	GOLANGCI_LINT='$(GOLANGCI_LINT)' scripts/lint

vendor-check: ## Check that go.mod, go.sum and vendor/ are in step with the imports
	scripts/check-vendor

e2e: build ## Run the quick scenarios on a real cluster, as root (RUN=regexp picks some)
	go test -tags e2e -count=1 -v -timeout 40m -run '$(value RUN)' ./test/e2e

soak: build ## Run the slow scenarios on LABS real clusters at once, as root (RUN=regexp picks some)
	HISTORIES=120 go test -count=1 -timeout 1h -run '$(value RUN)' ./internal/node/ca
	scripts/soak '$(LABS)' '$(value RUN)'

fuzz: ## Run each fuzz target for FUZZTIME (RUN=regexp picks some)
	scripts/fuzz '$(FUZZTIME)' '$(value RUN)'

demo: build ## Repair a broken node in a temporary directory; needs no root and no cluster
	go run ./test/demo $(BINARY)

bench: build ## Time the tool beside kubeadm on a real node, as root (RUN=regexp picks some)
	go test -tags bench -run NONE -bench '$(value RUN)' -skip Rotation -benchtime $(PAIRS)x -timeout 1h ./test/bench

bench-rotation: build ## Time a rotation on six nodes beside the previous release, as root
	go test -tags bench -v -run NONE -bench Rotation -benchtime 1x -timeout 2h ./test/bench

bench-fleet: build ## Time "cluster status" and "cluster recovery sync" beside kubectl against a real API server
	scripts/bench/fleet $(BINARY)
	scripts/bench/recovery $(BINARY)

dashboard: ## Write manifests/monitoring/dashboard.json from scripts/dashboard
	go run -C scripts/dashboard . >manifests/monitoring/dashboard.json

screenshot: build ## Write docs/repair.svg from a real repair in the lab, as root
	scripts/screenshot $(BINARY) docs/repair.svg

image: build ## Build the container image
	scripts/build-image

package: ## Write deb, rpm and tar.gz files for amd64 and arm64 to dist/
	VERSION='$(VERSION)' COMMIT='$(COMMIT)' scripts/release/package

clean: ## Remove bin/ and dist/
	rm -rf bin dist
