VMM_SOURCES := $(filter-out vmm/main.c,$(wildcard vmm/*.c vmm/virtio/*.c vmm/x86/*.[cS]))

PROGRAMS += $(BIN)/mayfly-vmm $(BIN)/mayfly-launcher
LIBRARY_SOURCES += $(VMM_SOURCES)

# Static, since there is an exec for every VM.
$(BIN)/mayfly-vmm: $(call objects,vmm/main.c $(VMM_SOURCES)) $(COMMON)
	$(call link,$(STATIC) -lfdt -lsodium -luring)

$(BIN)/mayfly-launcher: $(call objects,$(wildcard vmm/launcher/*.c)) $(COMMON)
	$(call link,$(STATIC))
