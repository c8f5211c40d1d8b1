import subprocess
import sys

LIST_MODULES = """
import sys
from tdgs_pipeline.cli.main import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-c", LIST_MODULES, *arguments], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


def test_help_imports_nothing_heavy():
    modules = imported_by("--help")
    assert "typer" in modules
    assert not modules & {"torch", "numpy", "h5py", "pydantic"}


def test_clean_imports_only_what_it_needs(shots, out):
    modules = imported_by("clean", shots / "100.h5", "--out", out)
    assert "torch" in modules
    assert not modules & {
        "lightning",
        "scipy",
        "matplotlib",
        "pandas",
        "xarray",
        "distributed",
        "torch._dynamo",
        "sympy",
    }
