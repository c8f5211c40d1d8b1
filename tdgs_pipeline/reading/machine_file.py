"""A layout as the text of a machine file."""

from collections import defaultdict
from typing import Any

from tdgs_pipeline.core.reading import ArrayOptions, Reading
from tdgs_pipeline.reading.layout import ArrayLayout, Layout
from tdgs_pipeline.reading.suggestion.selection import Selection
from tdgs_pipeline.reading.suggestion.shot_ids import for_any_shot


def machine_file(layout: Layout, reading: Reading, selection: Selection) -> str:
    """It reads the input exactly as the layout does. Shots that are laid out alike share an entry."""
    import yaml

    alike: dict[str, list[ArrayLayout]] = defaultdict(list)
    for array in layout.arrays:
        alike[for_any_shot(array.channels.glob, "[0-9]*")].append(array)
    entries: dict[str, dict[str, Any]] = {}
    for glob, arrays in alike.items():
        options = [
            array.options.model_dump(mode="json", include=set(ArrayOptions.model_fields), exclude_defaults=True)
            for array in arrays
        ]
        named = {channels.name for channels in selection.named_by(glob)}
        is_shared = named == {array.channels.name for array in arrays} and all(one == options[0] for one in options)
        for array, own in zip(arrays, options, strict=True):
            entries.setdefault(glob if is_shared else array.channels.glob, own)
    for_arrays = {*ArrayOptions.model_fields, "signals", "arrays"}
    content = reading.model_dump(mode="json", exclude=for_arrays, exclude_defaults=True)
    content["arrays"] = [{"signals": glob, **options} for glob, options in entries.items()]

    class Dumper(yaml.SafeDumper):
        def represent_compactly(self, entries: list[Any]) -> yaml.Node:
            is_flat = not any(isinstance(entry, dict) for entry in entries)
            return self.represent_sequence("tag:yaml.org,2002:seq", entries, flow_style=is_flat)

    Dumper.add_representer(list, Dumper.represent_compactly)
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120)
