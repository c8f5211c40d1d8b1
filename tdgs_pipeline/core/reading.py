"""How files are to be read: what `--signals`, `--window` and `--machine` say."""

from tdgs_pipeline.core.settings import Settings


class Reading(Settings):
    """Overrides of what the reader finds by itself. A trained model stores the ones it was trained with."""

    signals: tuple[str, ...] = ()
    window_s: tuple[float | None, float | None] | None = None
