INVENTORY ?= inventory.py
PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo -E)

SANDBOX_PACKAGES := mmdebstrap debian-archive-keyring openssh-client
STANDIN_PACKAGES := $(SANDBOX_PACKAGES) gcc libc6-dev gnupg procps
TEST_PACKAGES := $(STANDIN_PACKAGES) git chromium systemd-container socat

# Only the sandbox needs root and system packages on this machine. Real hosts need neither.
USES_SANDBOX := $(findstring @sandbox,$(INVENTORY))$(shell grep -s '^[^#]*@sandbox' '$(INVENTORY)')
# Real hosts are changed only once their preview has been agreed to.
ONLY_SANDBOXES = $(BIN)/pyinfra --json '$(INVENTORY)' debug-inventory 2>/dev/null | \
	$(BIN)/python -c 'import json, sys; sys.exit(not all(one["name"].startswith("@sandbox") for one in json.load(sys.stdin)))'

# Install whichever of the Debian packages in $(1) are missing.
define need
@if command -v dpkg-query >/dev/null; then \
	missing=$$(for p in $(1); do dpkg-query -Wf '$${Status}' $$p 2>/dev/null | grep -q 'ok installed' || echo $$p; done); \
	if [ -n "$$missing" ]; then \
		echo "Installing" $$missing "(this waits if another program is using apt)"; \
		for try in $$(seq 120); do said=$$($(SUDO) apt-get update -qq 2>&1) || true; case $$said in *"Could not get lock"*) sleep 5 ;; *) break ;; esac; done; \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=1800 install -qqy --no-install-recommends $$missing >/dev/null; \
	fi; \
fi
endef

.PHONY: deploy demo test test-matrix test-slow lint reference bytecode test-tools clean

deploy: $(BIN)/dlbox bytecode
	$(if $(USES_SANDBOX),$(call need,$(SANDBOX_PACKAGES)))
	$(if $(USES_SANDBOX),@echo "A first run on a sandbox host takes about 10 minutes and 20 GB. Later ones take seconds.")
	$(if $(USES_SANDBOX),$(SUDO)) $(BIN)/pyinfra $(if $(USES_SANDBOX),$$($(ONLY_SANDBOXES) && echo -y)) $(ARGS) '$(INVENTORY)' deploys/dl_box.py

demo: $(BIN)/pytest bytecode
	$(call need,$(STANDIN_PACKAGES))
	@$(SUDO) $(BIN)/python tests/demo.py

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
	$(BIN)/shellcheck -x -P src/dlbox/remote $$(find src scripts tests -name '*.sh')
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(BIN)/dlbox
	$(BIN)/python scripts/reference.py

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
