JAIL_SOURCES := vmm/jail/jail.c vmm/jail/programs.S
VMM_SOURCES := $(filter-out vmm/main.c,$(wildcard vmm/*.c vmm/virtio/*.c vmm/x86/*.[cS])) \
	$(JAIL_SOURCES)

PROGRAMS += $(BIN)/mayfly-vmm $(BIN)/mayfly-launcher
LIBRARY_SOURCES += $(VMM_SOURCES) vmm/jail/rules.c

# Static, since there is an exec for every VM.
$(BIN)/mayfly-vmm: $(call objects,vmm/main.c $(VMM_SOURCES)) $(COMMON)
	$(call link,$(STATIC) -lfdt -lsodium -luring)

$(BIN)/mayfly-launcher: $(call objects,$(wildcard vmm/launcher/*.c)) $(COMMON)
	$(call link,$(STATIC))

# The seccomp filters are compiled here, once, and the VMM carries the result.
JAIL := $(BUILD)/obj/vmm/jail

$(JAIL)/compile: $(call plain_objects,vmm/jail/compile.c vmm/jail/rules.c) $(PLAIN_COMMON)
	$(call link_plain,-lseccomp)

$(JAIL)/%.bpf: $(JAIL)/compile
	$(call quietly,BPF) $< $* >$@

$(JAIL)/programs.o: $(JAIL)/device.bpf $(JAIL)/vcpu.bpf $(JAIL)/described.bpf
$(JAIL)/programs.o: private override CPPFLAGS += \
	-DDEVICE_PROGRAM='"$(JAIL)/device.bpf"' -DVCPU_PROGRAM='"$(JAIL)/vcpu.bpf"' \
	-DDESCRIBED_PROGRAM='"$(JAIL)/described.bpf"'
$(JAIL)/jail.o: private override CPPFLAGS += $(if $(SANITIZE),-DSANITIZED)
