# make test-firecracker    what needs Go or Debian's cloud kernel; `make test` has the rest

FIRECRACKER_DIR := $(BUILD)/firecracker
FIRECRACKER_INITRD := $(FIRECRACKER_DIR)/initrd

$(FIRECRACKER_DIR)/init: $(call plain_objects,tests/firecracker/guest.c)
	$(call link_plain,-s)

$(FIRECRACKER_INITRD): $(FIRECRACKER_DIR)/init
	$(call quietly,CPIO) echo init | cpio --quiet -o -H newc -R 0:0 -D $(<D) >$@

# Static, because an emulated host has none of this one's libraries but /usr.
$(FIRECRACKER_DIR)/sdk: $(wildcard tests/firecracker/sdk/*)
	$(call quietly,GO) cd tests/firecracker/sdk && export CGO_ENABLED=0 && \
		! gofmt -d . | grep . && go vet && go build -buildvcs=false -o $(abspath $@)

$(FIRECRACKER_DIR)/debian: FORCE
	@tests/firecracker/debian/build.sh $@

.PHONY: test-firecracker
test-firecracker:
	@setup/packages.sh $$(command -v go >/dev/null && echo test || echo go)
	@$(call build_all,emulated-host $(FIRECRACKER_INITRD) $(addprefix $(FIRECRACKER_DIR)/,sdk debian))
	MAYFLY_BUILD=$(BUILD) PYTHONPATH=tests/e2e $(PYTHON) -m pytest --quiet tests/firecracker
