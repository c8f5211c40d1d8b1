import warnings
from pathlib import Path
from types import SimpleNamespace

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
