"""The context classifier: a convolutional encoder per channel, messages between channels, a symmetric pair head."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain, zip_longest
from operator import add
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.features import LINKS, FeatureNames, Features
from tdgs_pipeline.similarity.habits import FAMILIARITY
from tdgs_pipeline.similarity.partners import GROUP

_EMBEDDED, _CORRELATIONS = 4, 2
_CONTEXT_PARTNERS = 3
# Each doubles how many rows a sweep can carry a message.
_SWEEP_STEPS = 6


class Encoding(NamedTuple):
    """Per channel: (N, bin, width) detail, a state vector, and three logits.

    They say that the channel is correct, that its array holds any signal, and that its array saw one discharge.
    """

    detail: Tensor
    state: Tensor
    correct: Tensor
    signal: Tensor
    agreement: Tensor


class _Convolution(nn.Linear):
    """Along time, on (N, bin, feature). A matrix of weights and this memory order are the fastest on a CPU."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs * (2 + stride), outputs)
        nn.init.kaiming_normal_(self.weight)
        self.stride = stride

    def forward(self, values: Tensor) -> Tensor:
        kernel = self.weight.view(self.out_features, 1, 2 + self.stride, -1).permute(0, 3, 1, 2)
        image = functional.conv2d(values[:, None].permute(0, 3, 1, 2), kernel, self.bias, (1, self.stride), (0, 1))
        return image.relu_().permute(0, 2, 3, 1)[:, 0]


def _pooled(values: Tensor) -> Tensor:
    if not values.requires_grad:
        return torch.cat([values.mean(1), values.amax(1)], dim=1)
    # The same values, with a much cheaper gradient.
    image = values[:, None].permute(0, 3, 1, 2)
    return torch.cat([values.mean(1), functional.max_pool2d(image, (1, values.shape[1])).flatten(1)], dim=1)


class _Exchange(nn.Module):
    """Each channel hears from its linked channels, as far as it trusts them, and from its whole array."""

    def __init__(self, size: int, message: int, link_features: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.speak = nn.Linear(size, 3 * message)
        self.link = nn.Linear(link_features, message)
        self.slot = nn.Parameter(torch.zeros(LINKS, message))
        self.trust = nn.Linear(message, 4)
        self.update = nn.Sequential(nn.Linear(size + 3 * message, 2 * size), nn.ReLU(), nn.Linear(2 * size, size))

    def forward(self, state: Tensor, features: Features, membership: Tensor) -> Tensor:
        normal = self.norm(state)
        listening, spoken, broadcast = self.speak(normal).chunk(3, dim=1)
        heard = functional.embedding(features.links, spoken)
        messages = (listening[:, None] + heard + self.link(features.link_features) + self.slot.to(heard.dtype)).relu_()
        itself = features.links == torch.arange(len(state), device=state.device)[:, None]
        trust = self.trust(messages).masked_fill(itself[..., None], -1e4).unflatten(1, (2, -1)).softmax(2)
        gathered = (messages.view(*trust.shape, -1) * trust[..., None].to(messages.dtype)).sum(2).flatten(1)
        return state + self.update(torch.cat([normal, gathered, _array_mean(broadcast.relu(), membership)], dim=1))


class _Sweep(nn.Module):
    """Carries what is seen between two adjacent rows along the array, both ways, until a later pair overwrites it.

    So a channel in the middle of a board learns what happened at both its edges.
    """

    def __init__(self, size: int, message: int, link_features: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.compare = nn.Sequential(nn.Linear(2 * size + link_features, size), nn.ReLU(), nn.Linear(size, 2 * message))
        self.update = nn.Sequential(nn.Linear(size + 4 * message, 2 * size), nn.ReLU(), nn.Linear(2 * size, size))

    def forward(self, state: Tensor, features: Features, membership: Tensor) -> Tensor:
        normal, beside = self.norm(state), features.links[:, GROUP : GROUP + 2]
        pairs = [normal[:, None].expand(-1, 2, -1), normal[beside], features.link_features[:, GROUP : GROUP + 2]]
        compared = self.compare(torch.cat(pairs, dim=2)).float()
        inner = beside != torch.arange(len(state), device=state.device)[:, None]
        gate, news = compared.chunk(2, dim=2)
        keep = (gate + 2).sigmoid() * inner[..., None]
        carried, keep = (torch.stack([part[:, 0], part[:, 1].flip(0)]) for part in ((1 - keep) * news, keep))
        for step in range(_SWEEP_STEPS):
            carried, keep = carried.addcmul(keep, carried.roll(1 << step, 1)), keep * keep.roll(1 << step, 1)
        down, up = carried[0], carried[1].flip(0)
        heard = [down + up, torch.minimum(down, up), down * up.tanh(), _array_mean(news.relu().mean(1), membership)]
        return state + self.update(torch.cat([normal, *heard], dim=1))


def _array_mean(values: Tensor, membership: Tensor) -> Tensor:
    return membership.T @ (membership / membership.sum(1, keepdim=True) @ values)


def _array_soft_maximum(logits: Tensor, membership: Tensor) -> Tensor:
    """A few channels are enough, however many are dead."""
    return _array_mean(logits.clamp(-20, 20).exp(), membership).float().log()


class _Locator(nn.Module):
    """Which bins a channel's fault affects. Running maxima tell each bin what came before it and what follows."""

    def __init__(self, width: int, size: int, courses: int) -> None:
        super().__init__()
        self.look = nn.Linear(3 * width + courses, width)
        self.expect = nn.Linear(size, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(4 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)) for _ in range(2)
        )
        self.decide = nn.Linear(width, 1)

    def forward(self, courses: Tensor, detail: Tensor, state: Tensor) -> Tensor:
        padded = functional.pad(detail, (0, 0, 1, 1))
        window = torch.cat([padded[:, :-2], detail, padded[:, 2:], courses], dim=2)
        hidden = (self.look(window) + self.expect(state)[:, None]).relu()
        # Quicker than pooling, whose gradient on CUDA is also reported wrong here (PyTorch issue 188344).
        averaging = courses.new_full((BINS, BINS), 1 / 7).tril_(3).triu_(-3)
        for block in self.blocks:
            marks = hidden[..., : hidden.shape[2] // 2]
            before, after = marks.cummax(1).values, marks.flip(1).cummax(1).values.flip(1)
            overall = torch.cat([before[:, -1:], marks.mean(1, keepdim=True)], dim=2).expand_as(hidden)
            hidden = hidden + block(torch.cat([hidden, before, after, averaging @ hidden, overall], dim=2))
        return self.decide(hidden)[..., 0]


class ContextClassifier(nn.Module):
    """Reads the features in `feature_names`, and tells the kinds of fault in `kind_names` apart."""

    def __init__(self, width: int, sweeps: int, feature_names: FeatureNames, kind_names: Sequence[Fault]) -> None:
        super().__init__()
        self.feature_names, self.kind_names = feature_names, tuple(kind_names)
        courses, summaries, link_features = map(len, feature_names)
        middle, wide, size = 3 * width // 2, 2 * width, 3 * width
        self.stem = _Convolution(courses, width, 1)
        self.alone = nn.Sequential(_Convolution(width, middle, 2), _Convolution(middle, middle, 2))
        self.together = _Convolution(2 * middle, wide, 1)
        self.overview = nn.Sequential(_Convolution(wide, wide, 2), _Convolution(wide, wide, 2))
        self.from_courses = nn.Linear(2 * (width + 2 * wide), size)
        self.from_summaries = nn.Sequential(nn.Linear(summaries, size), nn.ReLU(), nn.Linear(size, size))
        self.from_familiarity = nn.Parameter(torch.zeros(FAMILIARITY, size))
        self.exchanges = nn.ModuleList(_Exchange(size, middle, link_features) for _ in range(2))
        self.sweeps = nn.ModuleList(_Sweep(size, middle, link_features) for _ in range(sweeps))
        self.norm = nn.LayerNorm(size)
        self.verdicts = nn.Linear(size, 3 if sweeps else 2)
        self.symmetric_embedding = nn.Linear(size, _EMBEDDED)
        self.pair_weights = nn.Parameter(torch.zeros(_EMBEDDED + _CORRELATIONS))
        self.kinds = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, len(self.kind_names)))
        self.locator = _Locator(width, size, courses)

    def encode(self, features: Features, familiarity: Tensor, membership: Tensor) -> Encoding:
        """Encode the channels of one or more arrays; `membership` is (array, N), 1 where a channel belongs."""
        detail = self.stem(features.courses)
        alone = self.alone(detail)
        partners = reduce(add, (alone.index_select(0, rows) for rows in features.links.T[:_CONTEXT_PARTNERS]))
        together = self.together(torch.cat([alone, partners / _CONTEXT_PARTNERS], dim=2))
        pooled = torch.cat([_pooled(detail), _pooled(together), _pooled(self.overview(together))], dim=1)
        state = self.from_courses(pooled).float() + self.from_summaries(features.summaries)
        state = state + familiarity @ self.from_familiarity
        for layer in filter(None, chain.from_iterable(zip_longest(self.exchanges, self.sweeps))):
            state = layer(state, features, membership)
        state = self.norm(state)
        logits = self.verdicts(state).float()
        # Without sweeps, one logit answers both questions about the array.
        of_array = _array_soft_maximum(logits[:, 1:], membership)
        return Encoding(detail, state, logits[:, 0], of_array[:, 0], of_array[:, -1])

    def log_similarity(self, encoding: Encoding, rows: Tensor, others: Tensor, correlations: Tensor) -> Tensor:
        """The log-probability that both channels of each pair are correct; the indices broadcast."""
        embedded = self.symmetric_embedding(encoding.state).float().tanh()
        pair_term = (embedded[rows] * embedded[others] * self.pair_weights[:_EMBEDDED]).sum(-1)
        pair_term = pair_term + (correlations * self.pair_weights[_EMBEDDED:]).sum(-1)
        one, other = encoding.correct[rows] + pair_term, encoding.correct[others] + pair_term
        return functional.logsigmoid(one) + functional.logsigmoid(other)

    def locate(self, features: Features, encoding: Encoding, rows: Tensor) -> Tensor:
        """(row, bin) logits of the bins that a fault affects."""
        return self.locator(features.courses[rows], encoding.detail.index_select(0, rows), encoding.state[rows])
