ASSETS += $(SHARE)/base.erofs $(SHARE)/scratch.ext4

$(SHARE)/%.erofs: FORCE
	@rootfs/build.sh $* $@

$(SHARE)/scratch.ext4: rootfs/scratch.sh
	$(call quietly,MKFS) mkdir -p $(@D) && $< $@
