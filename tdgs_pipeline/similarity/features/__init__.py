"""The inputs of the context classifier: each channel by itself, and relative to its partners and its array.

Stored models ask for their inputs by name. So a name keeps its meaning for good, and a changed feature gets a new one.
"""

from functools import cache
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from tdgs_pipeline.core.errors import ModelError
from tdgs_pipeline.similarity.cells import BINS, PROBES
from tdgs_pipeline.similarity.features.courses import course_columns
from tdgs_pipeline.similarity.features.enclosures import enclosure_columns
from tdgs_pipeline.similarity.features.relations import link_columns, wiring_columns
from tdgs_pipeline.similarity.features.summaries import log_sizes, summary_columns
from tdgs_pipeline.similarity.numerics import Columns
from tdgs_pipeline.similarity.partners import GROUP, Partners, find_partners
from tdgs_pipeline.similarity.traces import Traces

LINKS = 2 * GROUP


class FeatureNames(NamedTuple):
    courses: tuple[str, ...]
    summaries: tuple[str, ...]
    link_features: tuple[str, ...]


class Features(NamedTuple):
    """Free of unit, and of about unit size. The last axis of each kind follows its `names`.

    Attributes
    ----------
    courses
        (N, bin, feature), along time.
    summaries
        (N, feature), of the whole record.
    link_features, links
        (N, LINKS, feature) how each channel compares with the closest and the adjacent ones, and (N, LINKS) their rows.
    """

    courses: Tensor
    summaries: Tensor
    link_features: Tensor
    links: Tensor
    names: FeatureNames

    def only(self, names: FeatureNames) -> "Features":
        """The features that a model was trained on, in its order."""
        if names == self.names:
            return self
        if lacking := sorted(set(chain(*names)) - set(chain(*self.names))):
            raise ModelError(f"The model needs the unknown feature {lacking[0]}. Upgrade tdgs-pipeline.")
        courses, summaries, link_features = (
            values[..., [offered.index(name) for name in wanted]]
            for values, offered, wanted in zip(self[:3], self.names, names, strict=True)
        )
        return Features(courses, summaries, link_features, self.links, names)


def describe(traces: Traces, partners: Partners, sizes: Tensor) -> Features:
    links = partners.index[:, :2].flatten(1)
    courses = course_columns(traces, partners)
    summaries = (
        summary_columns(traces, partners, sizes) | wiring_columns(traces, partners) | enclosure_columns(partners, sizes)
    )
    link_features = link_columns(partners, links, sizes)
    return Features(
        torch.cat(list(courses.values()), dim=1).transpose(1, 2).contiguous(),
        torch.cat(list(summaries.values()), dim=1),
        torch.cat(list(link_features.values()), dim=2),
        links,
        FeatureNames(_names(courses), _names(summaries), _names(link_features)),
    )


@cache
@torch.autocast("cpu", enabled=False)
def feature_names() -> FeatureNames:
    """Of all features, as `describe` gives them for any shot."""
    level, single = torch.zeros(2, BINS, dtype=torch.float32), torch.zeros(2, 1, dtype=torch.float32)
    probes = level[..., None].repeat(1, 1, PROBES)
    traces = Traces(level, level, level, level, level, level, probes, level, single, single, BINS)
    partners = find_partners(traces)
    return describe(traces, partners, log_sizes(traces, partners)).names


def _names(columns: Columns) -> tuple[str, ...]:
    return tuple(" ".join(columns).split())
