INVENTORY ?= inventory.py
PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo -E)

SANDBOX_PACKAGES := mmdebstrap debian-archive-keyring openssh-client
TEST_PACKAGES := $(SANDBOX_PACKAGES) gcc libc6-dev gnupg git procps chromium

# Only the sandbox needs root and system packages on this machine. Real hosts need neither.
USES_SANDBOX := $(findstring @sandbox,$(INVENTORY))$(shell grep -s '^[^#]*@sandbox' '$(INVENTORY)')

# Install whichever of the Debian packages in $(1) are missing.
define need
@if command -v dpkg-query >/dev/null; then \
	missing=$$(for p in $(1); do dpkg-query -Wf '$${Status}' $$p 2>/dev/null | grep -q 'ok installed' || echo $$p; done); \
	if [ -n "$$missing" ]; then \
		echo "Installing" $$missing; \
		$(SUDO) apt-get update -qq; \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends $$missing >/dev/null; \
	fi; \
fi
endef

.PHONY: deploy test test-matrix test-slow lint bytecode test-tools clean

deploy: $(BIN)/dlbox bytecode
	$(if $(USES_SANDBOX),$(call need,$(SANDBOX_PACKAGES)))
	$(if $(USES_SANDBOX),$(SUDO)) $(BIN)/pyinfra -y $(ARGS) '$(INVENTORY)' deploys/dl_box.py

test: test-tools
	$(SUDO) $(BIN)/pytest -n 3 --dist worksteal $(ARGS)

test-matrix: test-tools
	$(SUDO) $(BIN)/pytest -n 3 --dist worksteal -m matrix $(ARGS)

test-slow: test-tools
	$(call need,qemu-system-x86 ovmf e2fsprogs xz-utils)
	$(SUDO) $(BIN)/pytest -m slow $(ARGS)

lint: $(BIN)/pytest
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/shellcheck -x -P src/dlbox/remote $$(find src -name '*.sh')
	$(BIN)/mypy
	$(BIN)/lint-imports

# pyinfra writes no bytecode, so without this it would compile dlbox on every run.
bytecode: | $(BIN)/uv
	@$(BIN)/python -m compileall -q src

test-tools: $(BIN)/pytest bytecode
	$(call need,$(TEST_PACKAGES))

clean:
	if [ -x $(BIN)/dlbox ]; then $(SUDO) $(BIN)/dlbox sandbox clean; fi
	rm -rf .venv

$(BIN)/uv:
	$(if $(shell $(PYTHON) -c 'import ensurepip' 2>/dev/null && echo found),,$(call need,python3-venv))
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

$(BIN)/dlbox: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e .
	@touch $@

$(BIN)/pytest: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e '.[dev]'
	@touch $@ $(BIN)/dlbox
