# A unit test is one file, linked against every module of every program.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(filter-out %_test.c,$(wildcard tests/unit/*.c))
EVERYTHING := $(BUILD)/obj/everything.a
EVERY_LIBRARY := -lmicrohttpd -lcurl -ljansson -lsodium -luring -lfdt -lseccomp -lsqlite3

$(EVERYTHING): $(call objects,$(LIBRARY_SOURCES) $(UNIT_SUPPORT))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(EVERYTHING)
	$(call link,-lcmocka $(EVERY_LIBRARY))
