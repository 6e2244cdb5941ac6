# To use a cluster that is already up: make cluster-test LAB="tests/lab/lab run"
LAB ?= tests/lab/lab with 4
# To run only the cluster tests whose names contain a word: make cluster-test ONLY=disk
ONLY ?=

SHELL = bash
# The tests run static programs, as the image does.
export RUSTC_WORKSPACE_WRAPPER = $(CURDIR)/deploy/link-statically
CARGO_TEST = cargo test --locked --workspace
# These unit tests are told the time, so a busy machine cannot disturb them.
SIMULATED = decide:: controller::simulation::
SCRIPTS = .ci/run deploy/build-root deploy/manifests tests/all tests/demo tests/lab/install tests/lab/lab
SCRIPTS += examples/rolling-reboot.sh tests/bench/drain tests/package tests/install-packages
SCRIPTS += examples/approver.sh plugins/disk-overuse/build tests/lab/python-root deploy/link-statically
SCRIPTS += tests/released/simulate tests/released/build tests/released/check-out
SCRIPTS += tests/lab/vm-system tests/lab/debian-root tests/images
PYTHON = PATH="$(CURDIR)/target/python/venv/bin:$$PATH"
TOOLS = PATH="$$PATH:$$(tests/lab/lab tools)"
PYTHON_SOURCES = $(wildcard proto/* plugins/disk-overuse/*.* tests/cluster/plugins/*.p*)

.PHONY: build test unit-test cluster-build cluster-test vm-test lint manifests image-root release-root demo
.PHONY: quick-test simulation-test bench-recording bench-packages image-test simulate simulate-release
.PHONY: bench bench-leaks bench-victims bench-programs bench-race bench-vm bench-decide bench-drain bench-scale bench-graceful

build:
	cargo build --locked --release

test:
	@MAKE="$(MAKE)" tests/all

unit-test: quick-test simulation-test

quick-test:
	$(CARGO_TEST) -- $(addprefix --skip ,$(SIMULATED))

simulation-test:
	$(CARGO_TEST) --lib -- $(SIMULATED)

simulate:
	SIMULATION_RUNS=$${SIMULATION_RUNS:-100000} $(CARGO_TEST) --config profile.dev.package.bailiff.opt-level=1 \
		--lib no_history_breaks -- --nocapture

# The rarest of its faults shows in one run of 500.
simulate-release:
	SIMULATION_RUNS=$${SIMULATION_RUNS:-8000} tests/released/simulate

# The tests are run without cargo, which would wait for any other build.
cluster-build: target/released/image/bailiff image-root target/python/built
	$(CARGO_TEST) --test cluster --no-run --message-format json-render-diagnostics >target/cluster.json
	cp "$$(grep -o '/[^"]*/deps/cluster-[0-9a-f]*' target/cluster.json | tail -n 1)" target/cluster-tests

# What the test of an upgrade begins with.
target/released/image/bailiff:
	tests/released/build target/released

# The lab and kubectl are Go programs. With fewer garbage collections they leave more CPU time to the tests.
cluster-test vm-test: export GOGC = 400

# Every test starts at once and then waits for a free node.
cluster-test: cluster-build
	$(LAB) target/cluster-tests --test-threads 100 --skip vm:: $(ONLY)

vm-test: LAB = tests/lab/lab with vm
vm-test: cluster-build
	$(LAB) target/cluster-tests vm::$(ONLY)

image-test: cluster-build
	tests/images

lint: target/python/built
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace --test cluster -- -D warnings
	$(PYTHON) ruff format --no-cache --check plugins tests/cluster/plugins tests/bench tests/console tests/lab
	$(PYTHON) ruff check --no-cache plugins tests/cluster/plugins tests/bench tests/console tests/lab
	$(PYTHON) MYPYPATH=target/python/stubs mypy --cache-dir target/python/mypy plugins/disk-overuse
	$(PYTHON) mypy --cache-dir target/python/mypy tests/bench tests/console tests/lab/conda_install.py
	shellcheck --external-sources --check-sourced $(SCRIPTS)
	$(TOOLS) helm lint --strict --kube-version 1.34.0 deploy/chart
	$(TOOLS) actionlint .github/workflows/*.yaml
	$(TOOLS) cargo-deny --locked check --hide-inclusion-graph bans licenses

manifests:
	deploy/manifests write

image-root:
	$(CARGO_TEST) --no-run
	mkdir -p target/image && install --strip "$${CARGO_TARGET_DIR:-target}"/debug/bailiff{,-agent,-plugins} target/image

target/python/venv/installed: plugins/disk-overuse/requirements-dev.txt tests/console/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check $(addprefix --requirement ,$^)
	touch $@

# The root of the Python plugins' image, and the generated modules alone for mypy.
target/python/built: target/python/venv/installed tests/lab/python-root $(PYTHON_SOURCES)
	$(PYTHON) tests/lab/python-root $(@D)/root
	mkdir -p $(@D)/stubs && cp $(@D)/root/plugin/*_pb2* $(@D)/stubs
	touch $@

demo:
	tests/demo

release-root:
	deploy/build-root target/image

# Each part saves what it saw in target/bench, and rewrites its figures in docs/performance.md.
bench: bench-victims bench-leaks bench-programs bench-race bench-recording bench-vm bench-graceful bench-decide bench-drain bench-scale
SAVE = mkdir -p target/bench && set -o pipefail &&
PAGE = python3 tests/bench/page.py

# With real memory curves as the healthy pods: make bench-victims CURVES=FILE
bench-victims:
	$(SAVE) $(CARGO_TEST) --config profile.dev.package.bailiff.opt-level=1 --lib victims_benchmark \
		-- --ignored --nocapture | tee target/bench/victims$(if $(CURVES),-real).txt
	$(PAGE)

# On real memory curves instead of the simulation: make bench-leaks CURVES=FILE
bench-leaks:
	$(SAVE) $(CARGO_TEST) --config profile.dev.package.bailiff.opt-level=1 --lib leaks_benchmark \
		-- --ignored --nocapture | tee target/bench/leaks$(if $(CURVES),-real).txt
	$(PAGE)

# The lab has no route out, so they are fetched before it starts.
bench-packages:
	python3 tests/bench/debs.py

bench-programs: release-root bench-packages
	LAB_DISK_MIB=4096 tests/lab/lab with 3 python3 tests/bench/programs.py
	$(PAGE)

bench-race: release-root
	LAB_POD_PIDS=20000 LAB_DISK_INODES=131072 tests/lab/lab with 2 python3 tests/bench/race.py nodes
	$(PAGE)

bench-recording: release-root
	mkdir -p target/bench/recordings
	RECORDINGS=target/bench/recordings $(CARGO_TEST) --lib recordings_benchmark -- --ignored --nocapture
	LAB_POD_PIDS=20000 LAB_DISK_INODES=131072 tests/lab/lab with 1 python3 tests/bench/recording.py
	$(PAGE)

bench-vm: release-root
	tests/lab/lab with vm python3 tests/bench/race.py vm
	$(PAGE)

bench-graceful: release-root bench-packages
	LAB_POD_PIDS=10000 LAB_DISK_INODES=131072 LAB_DISK_MIB=4096 tests/lab/lab with 4 python3 tests/bench/graceful.py nodes
	tests/lab/lab with vm python3 tests/bench/graceful.py vm
	$(PAGE)

bench-decide:
	$(SAVE) $(CARGO_TEST) --lib scaling -- --ignored --nocapture | tee target/bench/decide.txt
	$(PAGE)

bench-drain: release-root
	$(SAVE) tests/lab/lab with 2 tests/bench/drain | tee target/bench/drain.txt
	$(PAGE)

# The sizes in nodes, smallest first. Each has ten times as many pods, and a burst of twice as many suggestions.
SIZES ?= 100 1000 5000
bench-scale: release-root
	$(SAVE) tests/lab/lab with 1 python3 tests/bench/scale.py target/image/bailiff $(SIZES) | tee target/bench/scale.txt
	$(PAGE)
