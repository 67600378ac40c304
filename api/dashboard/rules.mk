PAGE := api/dashboard/page
PAGE_FILES := $(filter-out %.ts,$(wildcard $(PAGE)/*))
UPLOT := $(BUILD)/uplot

$(UPLOT)/uplot.js: setup/uplot.sh
	@setup/uplot.sh $(@D)

# The folder is named so that a file's removal is noticed.
$(BUILD)/obj/api/dashboard/files.o: api/dashboard/files.S $(PAGE) $(PAGE_FILES) $(UPLOT)/uplot.js
	$(call compile,-Xassembler -I$(PAGE) -Xassembler -I$(UPLOT) \
		-DFILES='$(notdir $(PAGE_FILES)) uplot.js uplot.css uplot-license.txt')
