# How C is compiled and linked. SANITIZE=address,undefined or =thread, with a BUILD of its own,
# instruments everything that runs on the host.

JOBS ?= $(shell nproc)
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -I.
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection
LINKING := -pthread -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed

FORTIFY := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2

# What must be static even in a sanitized build, such as an init, is made of "plain" objects.
ifdef SANITIZE
INSTRUMENT := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
STATIC := -pie
PLAIN := $(BUILD)/obj/plain
else
INSTRUMENT := $(FORTIFY)
STATIC := -static-pie
PLAIN := $(BUILD)/obj
endif

ifndef VERBOSE
quietly = @printf '  %-4s %s\n' $1 $@;
endif

# $(call objects,SOURCES)
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $1))
plain_objects = $(patsubst %.c,$(PLAIN)/%.o,$1)

# Recipes: $(call link,FLAGS AND LIBRARIES)
compile = $(call quietly,CC) mkdir -p $(@D) && $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $1 \
	-ffunction-sections -fdata-sections $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<
link_with = $(call quietly,LD) mkdir -p $(@D) && $(CC) $(CFLAGS) $(LINKING) $(LDFLAGS) -o $@ \
	$(filter %.o,$^) $(filter %.a,$^) $1
link = $(call link_with,$(INSTRUMENT) $1)
link_plain = $(call link_with,-static-pie $1)

$(BUILD)/obj/%.o: %.c setup/compile.mk
	$(call compile,$(INSTRUMENT))

$(BUILD)/obj/%.o: %.S setup/compile.mk
	$(call compile)

$(BUILD)/obj/plain/%.o: %.c setup/compile.mk
	$(call compile,$(FORTIFY))

$(BUILD)/obj/%.a:
	$(call quietly,AR) rm -f $@ && $(AR) qcs $@ $^

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
