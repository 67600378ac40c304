# `make` builds the base image. `mayfly` builds the others at first use, from a copy of the recipes.
STOCK_IMAGES := $(SHARE)/data.erofs $(SHARE)/build.erofs
RECIPE_FILES := setup/lib.sh $(addprefix rootfs/,build.sh bootstrap.sh extend.sh tree.sh dpkg.conf) \
	$(shell find rootfs -mindepth 2 -type f)

SCRIPTS := $(patsubst rootfs/%,$(SHARE)/%,$(wildcard rootfs/warm-up* rootfs/start-* rootfs/trial*))

ASSETS += $(SHARE)/base.erofs $(SHARE)/scratch.ext4 $(SHARE)/recipes $(SCRIPTS)

.PHONY: stock-images
stock-images: $(STOCK_IMAGES)

$(STOCK_IMAGES): $(SHARE)/recipes | $(SHARE)/base.erofs

$(SHARE)/%.erofs: FORCE
	@rootfs/build.sh $* $@

# Images of the old recipes go with them. One that has not changed comes back from the cache.
# The folders are there to notice a file that was removed.
$(SHARE)/recipes: $(RECIPE_FILES) $(shell find rootfs -mindepth 1 -type d)
	$(call quietly,CP) rm -rf $@ $(STOCK_IMAGES) && mkdir -p $@ && cp --parents $(RECIPE_FILES) $@

$(SHARE)/scratch.ext4: rootfs/scratch.sh
	$(call quietly,MKFS) mkdir -p $(@D) && $< $@

$(SCRIPTS): $(SHARE)/%: rootfs/%
	$(call quietly,CP) install -D -m 644 $< $@
