# Mayfly. `make run` and `make test` work from a fresh clone; docs/development.md has the rest.
#
# Each folder's rules.mk names what it builds. Everything lands in $(BUILD).

BUILD ?= build
BIN := $(BUILD)/bin
SHARE := $(BUILD)/share/mayfly

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include setup/compile.mk setup/lint.mk
include $(addsuffix /rules.mk,common vmm gateway guest-agent api cli kernel-config rootfs emulated-host tests)
include packaging/rules.mk tests/fuzz/rules.mk tests/packages/rules.mk

.PHONY: all programs assets run clean FORCE

programs: $(PROGRAMS)
assets: $(ASSETS)

# The long builds come first, and the extra jobs let each of them start at once.
build_all = $(MAKE) --silent -j$$(($(JOBS) + 2)) assets $1 programs

all:
	@setup/packages.sh run
	@$(call build_all,$$(setup/packages.sh --needs-emulation && echo emulated-host))

run: all
	$(BIN)/mayfly run --file examples/sales/sales.csv --out $(BUILD)/example examples/sales/report.py
	@echo "The file that it wrote is $(BUILD)/example/summary.csv."

clean:
	rm -rf $(BUILD)
