import errno
import os
import stat

import pytest

from midas_es.common.errors import InputError
from midas_es.common.files import open_atomic, write_text_atomic


@pytest.fixture(autouse=True, params=["unnamed", "named"])
def select_temporary_file_type(request, monkeypatch, tmp_path):
    if request.param == "named":
        monkeypatch.setattr("midas_es.common.files._DESCRIPTOR_DIRECTORY", tmp_path / "missing")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_write_text_atomic_keeps_mode_of_existing_file(tmp_path, mode):
    (path := tmp_path / "results.csv").touch()
    path.chmod(mode)
    write_text_atomic(path, "new")
    assert (path.read_text(), get_mode(path)) == ("new", mode)


def test_write_text_atomic_gives_new_file_default_mode(tmp_path):
    (tmp_path / "expected").touch()
    write_text_atomic(tmp_path / "actual", "new")
    assert get_mode(tmp_path / "actual") == get_mode(tmp_path / "expected")


def test_open_atomic_writes_privately_and_keeps_output_on_failure(tmp_path):
    (path := tmp_path / "results.csv").write_text("old")
    with pytest.raises(InputError) as raised, open_atomic(path) as temporary_path:
        temporary_path.write_text("partial")
        assert get_mode(temporary_path.parent) == 0o700
        raise OSError(errno.ENOSPC, "No space left")
    assert raised.value.message.id == "files.write-failed"
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("select_temporary_file_type", ["unnamed"], indirect=True)
def test_open_atomic_gives_partial_output_no_name(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except AttributeError, OSError:
        pytest.skip("The file system has no unnamed files.")
    with open_atomic(tmp_path / "results.csv") as temporary_path:
        temporary_path.write_text("partial")
        assert temporary_path.stat().st_nlink == 0
