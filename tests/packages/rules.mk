# make test-packages [T=upgrade]    the .deb, `make install`, the units and the README, on real VMs

.PHONY: test-packages

test-packages:
	@setup/packages.sh test-packages
	@$(MAKE) test-build
	@$(MAKE) deb-built DEB_COMPRESSION=none DEB_DIR=$(BUILD)/test-debs
	MAYFLY_BUILD=$(BUILD) PYTHONPATH=tests/e2e $(PYTHON) -m pytest --quiet $(if $T,-k '$T') \
		tests/packages
