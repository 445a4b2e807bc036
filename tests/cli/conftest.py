import pytest

from sequenceprocessing._cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Arguments that hold a line end are the contents of files, named by `suffix`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, suffix=".txt"):
        given = list(map(str, arguments))
        for at, argument in enumerate(given):
            if "\n" in argument:
                given[at] = f"file{at}{suffix}"
                (tmp_path / given[at]).write_bytes(argument.encode())
        capsys.readouterr()
        assert main(given) == status
        return capsys.readouterr()

    return run
