# How C is compiled and linked. SANITIZE=address,undefined or =thread, with a BUILD of its own,
# instruments everything that runs on the host.

JOBS ?= $(shell nproc)
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -I.
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection
LINKING := -pthread -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed

ifdef SANITIZE
INSTRUMENT := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
STATIC := -pie
else
INSTRUMENT := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
STATIC := -static-pie
endif

ifndef VERBOSE
quietly = @printf '  %-4s %s\n' $1 $@;
endif

# $(call objects,SOURCES)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$1)

# $(call link,FLAGS AND LIBRARIES), as a recipe.
link = $(call quietly,LD) mkdir -p $(@D) && $(CC) $(CFLAGS) $(INSTRUMENT) $(LINKING) $(LDFLAGS) \
	-o $@ $(filter %.o,$^) $(filter %.a,$^) $1

$(BUILD)/obj/%.o: %.c setup/compile.mk
	$(call quietly,CC) mkdir -p $(@D) && $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(INSTRUMENT) \
		-ffunction-sections -fdata-sections $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.a:
	$(call quietly,AR) rm -f $@ && $(AR) rcs $@ $^

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
