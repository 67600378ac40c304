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

include setup/compile.mk
include $(wildcard $(addsuffix /rules.mk,common vmm guest-agent api cli kernel-config rootfs \
	emulated-host tests))

.PHONY: all programs assets clean FORCE

programs: $(PROGRAMS)
assets: $(ASSETS)

all:
	@$(MAKE) -j$(JOBS) programs assets

clean:
	rm -rf $(BUILD)
