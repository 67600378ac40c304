MUX_SOURCES := $(wildcard emulated-host/mux/*.c)
RELAY_SOURCES := $(wildcard emulated-host/relay/*.c)
HOST_INIT_SOURCES := $(wildcard emulated-host/init/*.c)
HOST_INIT := $(BUILD)/obj/emulated-host/init/init
HOST_MODULES := $(BUILD)/obj/emulated-host/modules.cpio
HOST_KERNEL := $(SHARE)/emulated-host/kernel
HOST_INITRAMFS := $(SHARE)/emulated-host/initramfs

PROGRAMS += $(BIN)/mayfly-emulated-host
LIBRARY_SOURCES += $(MUX_SOURCES) $(filter-out %/main.c,$(RELAY_SOURCES))

# Not among ASSETS, because a host with hardware KVM has no use for them.
EMULATED_HOST_ASSETS := $(HOST_KERNEL) $(HOST_INITRAMFS)

.PHONY: emulated-host
emulated-host: $(BIN)/mayfly-emulated-host $(EMULATED_HOST_ASSETS)

$(BIN)/mayfly-emulated-host: $(call objects,$(RELAY_SOURCES) $(MUX_SOURCES)) $(COMMON)
	$(call link)

$(HOST_INIT): $(call plain_objects,$(HOST_INIT_SOURCES) $(MUX_SOURCES)) $(PLAIN_COMMON)
	$(call link_plain)

# The script knows from the cache whether there is anything to do.
$(HOST_KERNEL) $(HOST_MODULES) &: FORCE
	@emulated-host/kernel.sh $(HOST_KERNEL) $(HOST_MODULES)

$(HOST_INITRAMFS): emulated-host/initramfs.sh $(HOST_MODULES) $(HOST_INIT) \
		$(wildcard emulated-host/etc/*)
	$(call quietly,CPIO) mkdir -p $(@D) && $< $(HOST_MODULES) $(HOST_INIT) $@
