# Only the shim is built again. The client and the simulator need no instrumenting, since the
# sanitizer sees their threads and locks through glibc.
THREAD_SANITIZED := $(BUILD)/thread-sanitized

## test-sanitizers: Test the shim under TSan, and the reader under ASan and UBSan
.PHONY: test-sanitizers test-threads
test-sanitizers: test-threads test-sanitized

test-threads:
	@scripts/install-deps.sh build test
	@$(MAKE) -j$(JOBS) all sim $(CLIENT_DIR)/host $(CLIENT_DIR)/churn
	@$(MAKE) -j$(JOBS) BUILD=$(THREAD_SANITIZED) LDFLAGS=-fsanitize=thread \
		CXXFLAGS='-g1 -fsanitize=thread -Wno-tsan' $(THREAD_SANITIZED)/libgpushim.so
	@tests/sanitizers/threads.sh $(BUILD) \
		"$$($(CXX) -print-file-name=libtsan.so):$(THREAD_SANITIZED)/libgpushim.so"
