# `make lint` checks everything that git tracks or would track, tests too. `make format` mends layout.

LINT_VENV := $(BUILD)/lint-venv
NODE_MODULES := $(BUILD)/lint-js/node_modules
prettier = $(NODE_MODULES)/.bin/prettier --log-level warn api/dashboard
listed = $(wildcard $(shell git ls-files --cached --others --exclude-standard $1))

.PHONY: lint lint-all lint-layout lint-shell lint-python lint-js format

lint:
	@setup/packages.sh lint
	@$(MAKE) -j$(JOBS) --keep-going --output-sync lint-all

lint-all: lint-layout lint-shell lint-python lint-js
	@$(MAKE) --silent $(patsubst %.c,$(BUILD)/tidy/%.ok,$(call listed,'*.c'))

lint-layout:
	@clang-format --dry-run --Werror $(call listed,'*.[ch]')

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(wildcard */*.h */*/*.h */*/*/*.h)
	@mkdir -p $(@D) && { clang-tidy --quiet $< -- $(LANGUAGE) >$@.log 2>&1 || ! cat $@.log; }
	@mv $@.log $@

lint-shell:
	@shellcheck --external-sources $(call listed,'*.sh' '*.bash' .ci/run)

lint-python: $(LINT_VENV)/installed
	@$(LINT_VENV)/bin/ruff check --quiet .
	@$(LINT_VENV)/bin/ruff format --quiet --check .
	@$(LINT_VENV)/bin/mypy --no-error-summary $(call listed,'*.py' ':!tests')

$(LINT_VENV)/installed: setup/lint-requirements.txt
	python3 -m venv $(LINT_VENV)
	$(LINT_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

lint-js: $(BUILD)/lint-js $(BUILD)/uplot/uplot.js
	@$(prettier) --check
	@NODE_PATH=$(NODE_MODULES) $(NODE_MODULES)/.bin/eslint \
		--config api/dashboard/eslint.config.cjs api/dashboard/page
	@$(NODE_MODULES)/.bin/tsc --project api/dashboard --baseUrl $(BUILD)/uplot

$(BUILD)/lint-js: FORCE
	@setup/lint-js.sh $@

format: $(LINT_VENV)/installed $(BUILD)/lint-js
	@$(prettier) --write
	@clang-format -i $(call listed,'*.[ch]')
	@$(LINT_VENV)/bin/ruff format --quiet .
