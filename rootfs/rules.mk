ASSETS += $(SHARE)/base.erofs $(SHARE)/scratch.ext4 $(SHARE)/warm-up.sh $(SHARE)/trial.sh

$(SHARE)/%.erofs: FORCE
	@rootfs/build.sh $* $@

$(SHARE)/scratch.ext4: rootfs/scratch.sh
	$(call quietly,MKFS) mkdir -p $(@D) && $< $@

$(SHARE)/%.sh: rootfs/%.sh
	$(call quietly,CP) install -D -m 644 $< $@
