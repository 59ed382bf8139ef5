import examples
import pytest


@pytest.fixture(scope="session")
def example_homes(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")


@pytest.fixture(scope="session")
def reports(build, example_homes):
    return examples.run_all(build, example_homes)
