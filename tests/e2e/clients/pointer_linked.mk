$(call compile_with,tests/e2e/clients/pointer_linke,-fPIE)
$(CLIENT_DIR)/pointer_linked: private CLIENT_LIBS += $(CLIENT_DIR)/libpointer_loader.so
$(CLIENT_DIR)/pointer_linked: | $(CLIENT_DIR)/libpointer_loader.so
