"""Set up .venv in this checkout, then run one task. Needs nothing but Python 3.11 or newer."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")

# The tested release. Asked for by number, pip takes its CPU build wherever one is on offer.
TORCH = "torch==2.13.0"

# Each task: what it installs, and the commands that it runs.
TASKS = {
    "demo": (".", [["tdgs", "clean", "data"]]),
    "test": (".[dev]", [["pytest"]]),
    "lint": (".[dev]", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
}


def run(program: str, *arguments: str) -> None:
    status = subprocess.run([PROGRAMS / program, *arguments], cwd=ROOT).returncode
    if status:
        sys.exit(status)


def set_up(requirement: str) -> None:
    """Install `requirement`, unless that was already done for this pyproject.toml."""
    if not any(PROGRAMS.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    digest = hashlib.sha256(requirement.encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = VENV / f"installed-{digest[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV}. The first time, this takes a few minutes.", file=sys.stderr)
    has_torch = any(VENV.glob("**/site-packages/torch"))
    run("python", "-m", "pip", "install", "--quiet", "--editable", requirement, *([] if has_torch else [TORCH]))
    stamp.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS, help="clean the shot in data/, run the tests, or check the code")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to tdgs clean or pytest")
    call = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Python 3.11 or newer is needed, and this is {sys.version.split()[0]}.")
    requirement, commands = TASKS[call.task]
    set_up(requirement)
    for command in commands:
        run(*command, *call.arguments)


if __name__ == "__main__":
    main()
