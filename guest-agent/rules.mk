AGENT := $(BUILD)/obj/initramfs/init
STANDBY := $(BUILD)/obj/standby
STANDBY_FILES := $(STANDBY)/python.so $(STANDBY)/node.so \
	$(patsubst guest-agent/standby/%,$(STANDBY)/%,$(wildcard guest-agent/standby/*.py guest-agent/standby/*.js))
INTERPRETER := $(shell find guest-agent/interpreter -name '*.py' -o -name '*.js' -o -name '*.sh')

ASSETS += $(SHARE)/initramfs.cpio

# Through its character devices, which we never make, libfuse would bring in dlopen().
$(AGENT): $(call plain_objects,$(wildcard guest-agent/*.c guest-agent/workspace/*.c)) $(PLAIN_COMMON)
	$(call link_plain,-s -Xlinker --defsym=cuse_lowlevel_init=abort -lfuse3 -ljansson -lsodium)

# These are loaded into the image's interpreters, so they are never sanitized.
$(STANDBY)/%.o: guest-agent/standby/%.c setup/compile.mk
	$(call compile,-fPIC -fvisibility=hidden)

$(STANDBY)/%.so: $(STANDBY)/%.o $(STANDBY)/handover.o
	$(call link_with,-shared -s)

$(STANDBY)/python.so: $(STANDBY)/python_program.o

$(filter-out %.so,$(STANDBY_FILES)): $(STANDBY)/%: guest-agent/standby/%
	$(call quietly,CP) install -D -m 644 $< $@

# The kernel's own initramfs, which is unpacked first, has /dev/console and /root.
$(SHARE)/initramfs.cpio: $(AGENT) $(INTERPRETER) $(STANDBY_FILES)
	@rm -rf $(<D)/interpreter
	@$(foreach file,$(INTERPRETER),install -D -m 644 $(file) $(<D)/$(file:guest-agent/%=%) &&) true
	@install -D -m 644 -t $(<D)/interpreter/standby $(STANDBY_FILES)
	$(call quietly,CPIO) mkdir -p $(@D) && (cd $(<D) && find init interpreter) | \
		cpio --quiet --create --format=newc --owner=0:0 --directory=$(<D) >$@
