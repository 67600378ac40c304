# make test                 everything
# make unit [T=vsock]       the unit tests, or those whose file's name has T in it
# make e2e [T='out and not cli']    the end-to-end tests, or those that pytest's -k picks
# make soak [T=...]         those that are too long for `make test`
# make e2e-asan, e2e-tsan [T=...]   the same, with the daemon under sanitizers
# make bench [T=latency]    the benchmarks, or some; tests/bench/bench.py has the settings

PYTHON ?= /usr/bin/python3
pytest = MAYFLY_BUILD=$(BUILD) $(PYTHON) -m pytest --quiet \
	$(if $T,-k '$T',--numprocesses 2 --dist loadfile)
ASAN := BUILD=$(BUILD)/asan SANITIZE=address,undefined
TSAN := BUILD=$(BUILD)/tsan SANITIZE=thread

# A unit test is one file, linked against every module of every program.
UNIT_SOURCES := $(wildcard tests/unit/*$(T)*_test.c)
UNIT_SUPPORT := $(filter-out %_test.c,$(wildcard tests/unit/*.c))
EVERYTHING := $(BUILD)/obj/everything.a
EVERY_LIBRARY := -lmicrohttpd -lcurl -ljansson -lsodium -luring -lfdt -lseccomp -lsqlite3 -lz

# Those that start threads run under ThreadSanitizer too.
ifeq ($(SANITIZE),thread)
UNIT_SOURCES := $(shell grep -l pthread_create /dev/null $(UNIT_SOURCES))
endif

$(EVERYTHING): $(call objects,$(LIBRARY_SOURCES) $(UNIT_SUPPORT))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(EVERYTHING)
	$(call link,-lcmocka $(EVERY_LIBRARY))

# Sanitizers before GCC 13 crash at random on hosts with 32 bits of address randomisation.
$(BUILD)/unit/%.run: $(BUILD)/unit/% FORCE
	@if setarch --addr-no-randomize $< >$@ 2>&1; then \
		printf '  %-4s %s: %s\n' OK $< "$$(grep -c '^\[ *OK \]' $@) tests"; else cat $@; false; fi

$(BIN)/mayfly-stopwatch: $(call objects,$(wildcard tests/bench/stopwatch/*.c) $(API_SOURCES)) \
		$(COMMON)
	$(call link,$(EVERY_LIBRARY))

include tests/jail/rules.mk tests/firecracker/rules.mk

.PHONY: e2e-asan e2e-tsan test test-build unit unit-here e2e soak bench

test: test-build
	@$(MAKE) unit
	@$(MAKE) fuzz-brief
	@$(MAKE) e2e

test-build:
	@setup/packages.sh test
	@$(call build_all,emulated-host stock-images jail-programs $(FIRECRACKER_INITRD) \
		$(MANUAL_COMMANDS) $(BUILD)/clients $(BUILD)/guest-python $(BUILD)/inspectors)

$(BUILD)/clients: FORCE
	@PYTHON=$(PYTHON) setup/clients.sh $@

$(BUILD)/inspectors: FORCE
	@PYTHON=$(PYTHON) setup/inspectors.sh $@

$(BUILD)/guest-python: FORCE
	@PYTHON=$(PYTHON) setup/guest-python.sh $@

unit:
	@$(MAKE) --silent -j$(JOBS) $(ASAN) unit-here
	@$(MAKE) --silent -j$(JOBS) $(TSAN) unit-here

unit-here: $(patsubst tests/unit/%.c,$(BUILD)/unit/%.run,$(sort $(UNIT_SOURCES)))
	@:

e2e: test-build
	$(pytest) -m 'not soak'

soak: test-build
	$(pytest) -m soak

# The other programs and the assets are the plain build's, since a sanitized VMM has no full jail.
e2e-asan: SANITIZED := $(ASAN)
e2e-tsan: SANITIZED := $(TSAN)
e2e-asan e2e-tsan: e2e-%: test-build
	@$(MAKE) --silent -j$(JOBS) $(SANITIZED) $(BUILD)/$*/bin/mayflyd
	@ln -sfr $(addprefix $(BIN)/mayfly-,vmm launcher gateway) $(BUILD)/$*/bin
	@ln -sfrT $(BUILD)/share $(BUILD)/$*/share
	MAYFLY_DAEMON_BUILD=$(BUILD)/$* $(pytest) -m 'daemon and not soak'

bench: test-build
	@setup/packages.sh bench
	@$(MAKE) --silent $(BIN)/mayfly-stopwatch
	@MAYFLY_BUILD=$(BUILD) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/bench.py $T
