ASSETS += $(SHARE)/vmlinux

# The script knows from the cache whether there is anything to do.
$(SHARE)/vmlinux: FORCE
	@kernel-config/build.sh $@
