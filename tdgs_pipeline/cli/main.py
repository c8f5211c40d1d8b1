"""The `tdgs` command. Commands import what is heavy only when they run."""

import io
import sys
import warnings

import typer

from tdgs_pipeline.cli.clean import clean
from tdgs_pipeline.cli.evaluate import evaluate
from tdgs_pipeline.cli.history import history
from tdgs_pipeline.cli.inspect import inspect
from tdgs_pipeline.cli.measures import measures
from tdgs_pipeline.cli.select import select
from tdgs_pipeline.cli.simulate import simulate
from tdgs_pipeline.cli.terminal import tell
from tdgs_pipeline.cli.train import train
from tdgs_pipeline.core.errors import TdgsError, UsageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def tdgs() -> None:
    """Find the incorrect channels of a multi-channel fusion diagnostic, shot by shot."""


app.command()(clean)
app.command()(history)
app.command()(train)
app.command()(evaluate)
app.command()(select)
app.command()(measures)
app.command()(inspect)
app.command()(simulate)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A channel's name may lie outside the terminal's encoding.
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        try:
            app(arguments, prog_name="tdgs")
        except TdgsError as error:
            tell(f"error: {error}")
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except OSError as error:  # Even asking whether a path exists can fail, as in a folder that is closed to us.
            tell(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
            sys.exit(1)
