$(CLIENT_DIR)/memory: private CLIENT_LIBS += $(CLIENT_DIR)/libxla_cuda_plugin.so
$(CLIENT_DIR)/memory: | $(CLIENT_DIR)/libxla_cuda_plugin.so $(CLIENT_DIR)/dnn/libcudnn.so.9
