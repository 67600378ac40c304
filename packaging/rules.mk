# make install, make uninstall [PREFIX=/usr/local] [DESTDIR=] [IMAGES='data build']
# make deb [DEB_COMPRESSION=zstd|xz|gzip|none] [DEB_REVISION=1] [DEB_MAINTAINER='NAME <ADDRESS>']

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/ /usr/local /usr/local/,$(PREFIX)),/etc,$(PREFIX)/etc)
DEB_COMPRESSION ?= zstd
DEB_REVISION ?= 1
DEB_MAINTAINER ?= Mayfly <mayfly@mayfly.invalid>
DEB_DIR ?= $(BUILD)

MANUAL_COMMANDS := $(BUILD)/obj/packaging/manual/commands.roff
EXTRA_IMAGES = $(IMAGES:%=$(SHARE)/%.erofs)
PAYLOAD = $(PROGRAMS) $(ASSETS) $(EMULATED_HOST_ASSETS) $(EXTRA_IMAGES)

$(BUILD)/obj/packaging/manual/print: \
		$(call objects,packaging/manual/main.c $(filter-out cli/main.c,$(CLI_SOURCES))) $(COMMON)
	$(call link,-lcurl -ljansson -lsodium)

$(MANUAL_COMMANDS): $(BUILD)/obj/packaging/manual/print
	$(call quietly,MAN) $< >$@

.PHONY: payload install install-built uninstall deb deb-built

# Under sudo the build is still the user's: so are its files, and the cache with the kernel.
as_builder = $(if $(and $(SUDO_USER),$(filter 0,$(shell id -u)),$(filter $(SUDO_USER), \
	$(shell stat -c %U .))),sudo --user=$(SUDO_USER) --set-home --preserve-env=MAKEFLAGS)

payload:
	@setup/packages.sh install
	@$(as_builder) $(call build_all,emulated-host $(EXTRA_IMAGES) $(MANUAL_COMMANDS))

install deb: payload
	@$(MAKE) $@-built

installation = BUILD='$(BUILD)' DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' SYSCONFDIR='$(SYSCONFDIR)'

install-built:
	@$(installation) packaging/install.sh $(PAYLOAD)

uninstall:
	@$(installation) packaging/install.sh --undo

deb-built:
	@BUILD='$(BUILD)' COMPRESSION='$(DEB_COMPRESSION)' REVISION='$(DEB_REVISION)' \
		MAINTAINER='$(DEB_MAINTAINER)' packaging/deb.sh '$(DEB_DIR)' $(PAYLOAD)
