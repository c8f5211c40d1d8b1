import errno
import signal
import warnings
from pathlib import Path
from types import SimpleNamespace

import h5py
import pytest
from hypothesis import settings

from tdgs_pipeline.cli.main import main
from tdgs_pipeline.core.errors import TdgsWarning

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real shots are not beside this checkout")
    return folder


@pytest.fixture
def tdgs_command(capsys):
    """Run `tdgs` in this process, and return its status, out and err."""

    def run(*arguments):
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stop:
            warnings.simplefilter("always", TdgsWarning)
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS, 524])
def hdf5_without_locks(request, monkeypatch):
    """As on NFS, Lustre and Cray file systems. Files can still be made, so that a test can set itself up."""
    opened = h5py.File.__init__

    def without_flock(file, name, mode="r", *args, locking=None, **options):
        if mode == "r" and locking is not False and isinstance(name, str | Path):
            raise OSError(request.param, "Unable to synchronously open file (unable to lock file)")
        opened(file, name, mode, *args, locking=locking, **options)

    monkeypatch.setattr(h5py.File, "__init__", without_flock)


@pytest.fixture
def ctrl_c_raises():
    """A shell starts its background jobs with SIGINT ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler
