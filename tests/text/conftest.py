import pytest

import sequenceprocessing as sp


@pytest.fixture
def read(tmp_path):
    def read(data, name="corpus.txt", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return sp.read_corpus(tmp_path / name, **options)

    return read
