FIRECRACKER_SOURCES := $(wildcard api/firecracker/*.c api/http/*.c) api/core/launcher.c

PROGRAMS += $(BIN)/mayfly-firecracker

$(BIN)/mayfly-firecracker: $(call objects,$(FIRECRACKER_SOURCES)) $(COMMON)
	$(call link,-lmicrohttpd -ljansson -lsodium)
