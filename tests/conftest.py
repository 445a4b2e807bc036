import numpy as np
import pytest

import sequenceprocessing as sp


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def _restore_threads():
    before = sp.get_num_threads()
    yield
    sp.set_num_threads(before)
