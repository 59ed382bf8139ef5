## test-manual: Run the manual's commands, and check its links and the reports that it shows
## picture: Remake the README's picture and the reports that the manual quotes
.PHONY: test-manual picture manual-inputs
manual-inputs:
	@scripts/install-deps.sh build conda user
	@$(MAKE) -j$(JOBS) all $(SIM_DRIVER) standins $(call envs,manual torch notebook python-3.12)

test-manual: manual-inputs
	@$(ENVS)/manual/bin/pytest --build=$(BUILD) -p no:cacheprovider -ra $(PYTEST_FLAGS) tests/user/manual

picture: manual-inputs
	@$(ENVS)/manual/bin/python tests/user/manual/picture.py $(BUILD)
