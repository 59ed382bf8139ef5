# What a user does besides reading the text report. Each takes PYTEST_FLAGS, such as '-k html'.
USER_PYTEST = $(ENVS)/browser/bin/pytest --build=$(BUILD) -p no:cacheprovider -ra $(PYTEST_FLAGS)

## test-user: Test the HTML report, the exports, the terminal and `make install`
## test-wheel: Build the wheel, install it and use it
## test-git-install: Install the last commit with pip, and use it
.PHONY: test-user test-wheel test-git-install user-test-inputs
user-test-inputs:
	@scripts/install-deps.sh build conda user
	@$(MAKE) -j$(JOBS) $(SIM_DRIVER) standins $(call envs,browser perfetto notebook torch python-3.8 python-3.12 python-3.14t driver-575)

test-user: user-test-inputs
	@$(MAKE) -j$(JOBS) all
	@$(USER_PYTEST) tests/user --ignore tests/user/test_wheel.py --ignore tests/user/manual
	@$(MAKE) test-manual

test-wheel: wheel user-test-inputs
	@$(USER_PYTEST) tests/user/test_wheel.py

test-git-install: user-test-inputs
	@$(USER_PYTEST) tests/user/test_wheel.py --from-git --deselect tests/user/test_wheel.py::test_wheel

include tests/user/manual/manual.mk
