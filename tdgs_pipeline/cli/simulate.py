"""`tdgs simulate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from tdgs_pipeline.cli.options import Force
from tdgs_pipeline.cli.terminal import tell
from tdgs_pipeline.core.words import counted

DIAGNOSTIC_HELP = (
    "interferometer, polarimeter, ece, ece_imaging, soft_x_ray, bolometer, mirnov, magnetic_probes, flux_loops, "
    "or broad for random arrays."
)


def simulate(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the shot files.")],
    shots: Annotated[int, Option(metavar="N", help="How many shots.")] = 1,
    diagnostic: Annotated[str, Option(metavar="NAME", help=DIAGNOSTIC_HELP)] = "interferometer",
    channels: Annotated[int | None, Option(metavar="N", help="Channels per shot; by default, a typical count.")] = None,
    samples: Annotated[int | None, Option(metavar="N", help="Samples per channel; by default, at random.")] = None,
    fault_share: Annotated[
        float | None, Option(metavar="SHARE", help="The share of faulty channels, 0 to 1; by default, at random.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Picks the instrument, the discharges and the faults.")] = 0,
    lasting_faults: Annotated[
        int, Option(metavar="N", help="Faults that last from the middle of the series until two shots before its end.")
    ] = 0,
    force: Force = False,
) -> None:
    """Write simulated shots with planted faults and their labels."""
    from tdgs_pipeline.simulation.simulate import simulate

    simulate(
        diagnostic,
        shots=shots,
        channels=channels,
        samples=samples,
        fault_share=fault_share,
        seed=seed,
        lasting_faults=lasting_faults,
        out=out,
        force=force,
    )
    tell(f"Wrote {counted(shots, f'{diagnostic} shot')} to {out}")
