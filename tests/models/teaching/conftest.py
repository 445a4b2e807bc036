import pytest
import tiny_checkpoints as tiny


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("encoder"))
