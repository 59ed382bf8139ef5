# The reports of the main stories, so that a change of wording is seen in review.
TEST_INPUTS += $(TEST_DIR)/golden
check: $(if $(findstring golden,$(TEST)),$(TEST_DIR)/golden $(TEST_DIR)/fixtures)

$(TEST_DIR)/golden: $(wildcard tests/golden/*.txt)
	$(call announce,COPY)
	$(Q)rm -rf $@ && mkdir $@ && cp $^ $@

# A report's first line is its command, which is run in the folder of fixtures.
## golden: Rewrite the golden reports; a new one needs only its first line
.PHONY: golden
golden: $(READER)
	$(Q)for report in $(abspath $(wildcard tests/golden/*.txt)); do \
		read -r _ _ words <$$report && echo "\$$ gpushim $$words" >$$report && \
		(cd tests/fixtures && TZ=UTC $(abspath $(READER)) $$words -o /dev/stdout) | cat >>$$report || exit; \
	done
