# The page's style and scripts are compiled into the reader.
HTML_SCRIPTS := $(addprefix tools/output/html/,elements.js stacks.js answer.js suspects.js lanes.js memory.js pool.js flame.js tree.js stall.js page.js)

$(BUILD)/generated/html_assets.inc: tools/output/html/style.css $(HTML_SCRIPTS)
	$(call announce,GEN )
	$(Q){ printf 'constexpr const char* kStyle = R"asset('; cat $<; echo ')asset";'; \
		printf 'constexpr const char* kScript = R"asset('; cat $(HTML_SCRIPTS); echo ')asset";'; } > $@

$(BUILD)/obj/tools/output/html/html.o $(BUILD)/tidy/tools/output/html/html.ok: $(BUILD)/generated/html_assets.inc
