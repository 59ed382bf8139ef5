$(CLIENT_DIR)/like_go: CLIENT_LIBS += -rdynamic
