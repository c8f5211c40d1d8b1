"""The context classifier: a convolutional encoder per channel, messages between channels, a symmetric pair head."""

from functools import reduce
from operator import add
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.features import COURSES, LINK_FEATURES, LINKS, SUMMARIES, Features
from tdgs_pipeline.similarity.habits import FAMILIARITY

_TASTE, _CORRELATIONS = 4, 2
_CONTEXT_PARTNERS = 3


class Encoding(NamedTuple):
    """Per channel: (N, bin, width) detail, a state vector, and the logits of being correct and of any signal."""

    detail: Tensor
    state: Tensor
    correct: Tensor
    signal: Tensor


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

    def __init__(self, size: int, message: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.speak = nn.Linear(size, 3 * message)
        self.link = nn.Linear(LINK_FEATURES, message)
        self.slot = nn.Parameter(torch.zeros(LINKS, message))
        self.trust = nn.Linear(message, 4)
        self.update = nn.Sequential(nn.Linear(size + 3 * message, 2 * size), nn.ReLU(), nn.Linear(2 * size, size))

    def forward(self, state: Tensor, features: Features, membership: Tensor) -> Tensor:
        normal = self.norm(state)
        own, spoken, broadcast = self.speak(normal).chunk(3, dim=1)
        heard = functional.embedding(features.links, spoken)
        messages = (own[:, None] + heard + self.link(features.link_features) + self.slot.to(own.dtype)).relu_()
        itself = features.links == torch.arange(len(state), device=state.device)[:, None]
        trust = self.trust(messages).masked_fill(itself[..., None], -1e4).unflatten(1, (2, -1)).softmax(2)
        gathered = (messages.view(*trust.shape, -1) * trust[..., None].to(messages.dtype)).sum(2).flatten(1)
        return state + self.update(torch.cat([normal, gathered, _array_mean(broadcast.relu(), membership)], dim=1))


def _array_mean(values: Tensor, membership: Tensor) -> Tensor:
    return membership.T @ (membership / membership.sum(1, keepdim=True) @ values)


class _Locator(nn.Module):
    """Which bins a channel's fault affects. Running maxima tell each bin what came before it and what follows."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.look = nn.Linear(3 * width + COURSES, width)
        self.expect = nn.Linear(size, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(4 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)) for _ in range(2)
        )
        self.decide = nn.Linear(width, 1)

    def forward(self, courses: Tensor, detail: Tensor, state: Tensor) -> Tensor:
        padded = functional.pad(detail, (0, 0, 1, 1))
        seen = torch.cat([padded[:, :-2], detail, padded[:, 2:], courses], dim=2)
        hidden = (self.look(seen) + self.expect(state)[:, None]).relu()
        for block in self.blocks:
            marks = hidden[..., : hidden.shape[2] // 2]
            before, after = marks.cummax(1).values, marks.flip(1).cummax(1).values.flip(1)
            nearby = functional.avg_pool1d(hidden.mT, 7, 1, 3).mT
            overall = torch.cat([before[:, -1:], marks.mean(1, keepdim=True)], dim=2).expand_as(hidden)
            hidden = hidden + block(torch.cat([hidden, before, after, nearby, overall], dim=2))
        return self.decide(hidden)[..., 0]


class ContextClassifier(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        middle, wide, size = 3 * width // 2, 2 * width, 3 * width
        self.stem = _Convolution(COURSES, width, 1)
        self.alone = nn.Sequential(_Convolution(width, middle, 2), _Convolution(middle, middle, 2))
        self.together = _Convolution(2 * middle, wide, 1)
        self.overview = nn.Sequential(_Convolution(wide, wide, 2), _Convolution(wide, wide, 2))
        self.from_courses = nn.Linear(2 * (width + 2 * wide), size)
        self.from_summaries = nn.Sequential(nn.Linear(SUMMARIES, size), nn.ReLU(), nn.Linear(size, size))
        self.from_familiarity = nn.Parameter(torch.zeros(FAMILIARITY, size))
        self.exchanges = nn.ModuleList(_Exchange(size, middle) for _ in range(2))
        self.norm = nn.LayerNorm(size)
        self.verdicts = nn.Linear(size, 2)
        self.taste = nn.Linear(size, _TASTE)
        self.pair_weights = nn.Parameter(torch.zeros(_TASTE + _CORRELATIONS))
        self.kinds = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, len(Fault)))
        self.locator = _Locator(width, size)

    def encode(self, features: Features, familiarity: Tensor, membership: Tensor) -> Encoding:
        """Encode the channels of one or more arrays; `membership` is (array, N), 1 where a channel belongs."""
        detail = self.stem(features.courses)
        alone = self.alone(detail)
        partners = reduce(add, (alone.index_select(0, rows) for rows in features.links.T[:_CONTEXT_PARTNERS]))
        together = self.together(torch.cat([alone, partners / _CONTEXT_PARTNERS], dim=2))
        pooled = torch.cat([_pooled(detail), _pooled(together), _pooled(self.overview(together))], dim=1)
        state = self.from_courses(pooled).float() + self.from_summaries(features.summaries)
        state = state + familiarity @ self.from_familiarity
        for exchange in self.exchanges:
            state = exchange(state, features, membership)
        state = self.norm(state)
        correct, signal = self.verdicts(state).float().unbind(1)
        # A soft maximum: a few channels with signal are enough, however many are dead.
        signal = _array_mean(signal.clamp(-20, 20).exp()[:, None], membership)[:, 0].float().log()
        return Encoding(detail, state, correct, signal)

    def log_similarity(self, encoding: Encoding, rows: Tensor, others: Tensor, correlations: Tensor) -> Tensor:
        """The log-probability that both channels of each pair are correct; the indices broadcast."""
        taste = self.taste(encoding.state).float().tanh()
        rapport = (taste[rows] * taste[others] * self.pair_weights[:_TASTE]).sum(-1)
        rapport = rapport + (correlations * self.pair_weights[_TASTE:]).sum(-1)
        one, other = encoding.correct[rows] + rapport, encoding.correct[others] + rapport
        return functional.logsigmoid(one) + functional.logsigmoid(other)

    def diagnose(self, features: Features, encoding: Encoding, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the kind of fault, (row, Fault), and of the affected bins, (row, bin)."""
        state = encoding.state[rows]
        return self.kinds(state), self.locator(features.courses[rows], encoding.detail.index_select(0, rows), state)
