COMMON_SOURCES := $(wildcard common/*.c)
COMMON := $(BUILD)/obj/common.a
PLAIN_COMMON := $(PLAIN)/common.a

LIBRARY_SOURCES += $(COMMON_SOURCES)

$(COMMON): $(call objects,$(COMMON_SOURCES))
$(PLAIN_COMMON): $(call plain_objects,$(COMMON_SOURCES))
