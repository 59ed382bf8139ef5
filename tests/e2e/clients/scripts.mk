$(CLIENT_DIR)/scripts: $(wildcard tests/e2e/clients/scripts/*.py)
	$(call announce,COPY)
	$(Q)rm -rf $@ && mkdir $@ && cp $^ $@
CLIENT_NAMES += scripts
