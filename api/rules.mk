API_SOURCES := $(filter-out api/main.c api/firecracker/%,$(wildcard api/*.c api/*/*.[cS] api/*/*/*.c))

include api/dashboard/rules.mk

PROGRAMS += $(BIN)/mayflyd
LIBRARY_SOURCES += $(API_SOURCES)

$(BUILD)/obj/api/v1/openapi.o: api/openapi.yaml
$(BUILD)/obj/api/store/sql.o: $(wildcard api/store/*/*.sql)
$(BUILD)/obj/api/templates/scripts.o: $(wildcard api/templates/*.sh)

$(BIN)/mayflyd: $(call objects,api/main.c $(API_SOURCES)) $(COMMON)
	$(call link,-lmicrohttpd -ljansson -lsodium -lsqlite3 -lz)

include api/firecracker/rules.mk
