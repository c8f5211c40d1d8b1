"""What model files of format 1 left unsaid: their features and kinds, in the order of their weights."""

from typing import Any

from torch import Tensor

from tdgs_pipeline.similarity.numerics import each

_FITS = ("closest", "adjacent", "distant")
_SIZES = ("variation", "level", "range", "noise", "misfit")
_SHAPE_NAMES = f"{each('relative_{}', _SIZES[1:])} {each('residual_{}', _FITS)} residual_change distinct_values"
_SHAPES = tuple(_SHAPE_NAMES.split())
_COURSES = f"""
    signal fit {each("residual_{}", _FITS)} residual_vs_partners {each("change_{}", _FITS)} plain_change_closest
    change_signal gain_closest range step leap misfit scatter repeated
    {each("{}_vs_partners", ("step", "leap", "misfit", "scatter", "repeated"))} leap_beyond_closest leap_beyond_adjacent
    magnitude distance_to_extreme leap_vs_usual_step leap_vs_step array_leap absent time
"""
_SUMMARIES = f"""
    {each("{}_vs_adjacent", _SIZES)} {each("{}_vs_unevenness", _SIZES[:3])}
    {each("{}_vs_nearby_unevenness", _SIZES[:3])} {each("{}_vs_closest", _SIZES)} {each("{}_vs_array", _SIZES)}
    {each("{}_vs_closest", _SHAPES)} {each("{}_vs_array", _SHAPES)} {" ".join(_SHAPES)}
    {each("unevenness_of_{}", _SIZES)} {each("weights_{}", _FITS)} {each("trend_{}", _FITS)} trend_signal zero
    residual_tone array_residual_adjacent array_residual_closest channels samples few_channels
"""
_LINK_FEATURES = f"""
    correlation unsigned_correlation fast_correlation closeness fast_closeness weight nearness
    {each("{}_ratio", _SIZES)}
"""
_KINDS = "jump dead stuck dropout clip spikes noise drift pickup gain foreign coarse gap unknown"


def upgraded_header(header: dict[str, Any]) -> dict[str, Any]:
    features = {"courses": _COURSES.split(), "summaries": _SUMMARIES.split(), "link_features": _LINK_FEATURES.split()}
    architecture = header["architecture"] | {"sweeps": 0}
    return header | {"architecture": architecture, "features": features, "kinds": _KINDS.split()}


def upgraded_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.replace("taste.", "symmetric_embedding."): tensor for name, tensor in tensors.items()}
