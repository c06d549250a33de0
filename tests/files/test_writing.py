"""`save` treats the path as `open` would, but never leaves half a file."""

import io
import os
import stat

import pytest

from headwood.files.loading import load
from tests.files.samples import SAMPLES


@pytest.fixture(scope="module")
def model():
    return SAMPLES["sdca_binary"].fit()


@pytest.mark.parametrize("name", ["model", "m.pkl.gz", "é ", "n" * 255])
@pytest.mark.parametrize("kind", [str, lambda path: path])
def test_exactly_the_path_given(model, tmp_path, name, kind):
    model.save(kind(tmp_path / name))
    assert os.listdir(tmp_path) == [name]
    assert load(kind(tmp_path / name)).objective_ == model.objective_


def test_an_open_file_gets_the_same_bytes(model, tmp_path):
    model.save(stream := io.BytesIO())
    model.save(tmp_path / "model")
    assert stream.getvalue() == (tmp_path / "model").read_bytes()
    stream.seek(0)
    assert load(stream).objective_ == model.objective_
    assert not stream.closed


@pytest.mark.parametrize("file", [io.StringIO(), b"\x89HEADWD\n\0", None, 1])
def test_what_is_no_path_or_binary_file_is_refused(model, file):
    for use in (model.save, load):
        with pytest.raises(TypeError, match="binary mode"):
            use(file)


def test_links_are_followed_and_modes_kept(model, tmp_path):
    link, target, plain = tmp_path / "link", tmp_path / "target", tmp_path / "plain"
    link.symlink_to("target")
    plain.touch()
    model.save(link)
    assert target.stat().st_mode == plain.stat().st_mode
    target.chmod(0o640)
    model.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_a_read_only_file_is_left(model, tmp_path, monkeypatch):
    (tmp_path / "model").write_text("old")
    (tmp_path / "model").chmod(0o444)
    if os.geteuid() == 0:  # who may write to anything
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(PermissionError):
        model.save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


def test_a_pipe_is_written_to(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        model.save(tmp_path / "pipe")
        model.save(tmp_path / "file")
        assert reader.read() == (tmp_path / "file").read_bytes()


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        model.save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_bad_paths(model, tmp_path):
    for call in (model.save, load):
        with pytest.raises(FileNotFoundError, match="absent/model"):
            call(tmp_path / "absent" / "model")
        with pytest.raises(IsADirectoryError):
            call(tmp_path)
        with pytest.raises(TypeError, match="must be a path"):
            call(1)
    assert not os.listdir(tmp_path)
