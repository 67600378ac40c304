# make fuzz [T=devices]     each target, or those whose name has T in it, for FUZZ_SECONDS
# make fuzz-brief           each for a fixed number of runs from a fixed seed
#
# A target is NAME_fuzz.c, with words in NAME.dict and inputs in seeds/NAME if it needs them. `fuzz`
# keeps what it learns in $(BUILD)/fuzz/corpus. An input that fails is saved in $(BUILD)/fuzz/found;
# give it to $(BUILD)/fuzz/targets/NAME to see the failure again.

FUZZ_SECONDS ?= 600
FUZZ_BRIEF_RUNS := 30000
FUZZ := BUILD=$(BUILD)/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*$(T)*_fuzz.c))

$(BUILD)/targets/%: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(EVERYTHING)
	$(call link,-fsanitize=fuzzer $(EVERY_LIBRARY))

$(BUILD)/targets/devices: $(call objects,$(wildcard tests/fuzz/devices/*.c))

# $(call run_fuzzer,CORPUS,OPTIONS)
run_fuzzer = mkdir -p $1 $(BUILD)/found && \
	if setarch --addr-no-randomize $< $2 -timeout=20 -max_len=4096 -use_value_profile=1 \
		-artifact_prefix=$(BUILD)/found/$*- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$1 $(wildcard tests/fuzz/seeds/$*) >$@ 2>&1; \
	then printf '  %-4s %s: %s\n' OK $< "$$(tail -n 1 $@)"; else tail -n 100 $@; false; fi

$(BUILD)/targets/%.long: $(BUILD)/targets/% FORCE
	@$(call run_fuzzer,$(BUILD)/corpus/$*,-max_total_time=$(FUZZ_SECONDS))

# These set up a device, commit, or read their input several times, for each run.
SLOW_TARGETS := devices gateway_stream mcp ports snapshot workspace_changes
$(SLOW_TARGETS:%=$(BUILD)/targets/%.brief): FUZZ_BRIEF_RUNS := 5000

$(BUILD)/targets/%.brief: $(BUILD)/targets/% FORCE
	@rm -rf $@.corpus
	@$(call run_fuzzer,$@.corpus,-seed=1 -runs=$(FUZZ_BRIEF_RUNS) -reload=0 -len_control=0)

.PHONY: fuzz fuzz-brief

fuzz:
	@setup/packages.sh test
	@$(MAKE) --silent -j$(JOBS) $(FUZZ) $(FUZZ_NAMES:%=$(BUILD)/fuzz/targets/%.long)

fuzz-brief:
	@setup/packages.sh test
	@$(MAKE) --silent -j$(JOBS) $(FUZZ) $(FUZZ_NAMES:%=$(BUILD)/fuzz/targets/%.brief)
