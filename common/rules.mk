COMMON := $(BUILD)/obj/common.a

$(COMMON): $(call objects,$(wildcard common/*.c))
