"""Ordinary nets, one for each thing that torch's manual offers or that a bug report met."""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, prune
from torch.utils.checkpoint import checkpoint

from dtcore.networks import DeepThinking, Network


class Small(Network):
    def __init__(self, settings):
        super().__init__()
        self.width = width = settings.width
        self.embed = nn.Conv1d(1, width, 3, padding=1)
        self.mix = nn.Conv1d(width, width, 3, padding=1)
        self.head = nn.Conv1d(width, 2, 1)
        self.add()

    def add(self):
        """A subclass's further layers."""

    def start(self, inputs):
        seen = self.embed(inputs)
        return seen, seen

    def step(self, state, context, done):
        return (self.change(state) + context).tanh()

    def change(self, state):
        return self.mix(state)

    def read(self, state):
        return self.head(state)

    def recurrent_parameters(self):
        return list(self.mix.parameters())


class Complex(Small):
    def add(self):
        self.modes = nn.Parameter(0.2 * torch.randn(self.width, self.width, dtype=torch.cfloat))

    def change(self, state):
        waves = torch.einsum("bif,oi->bof", torch.fft.rfft(state), self.modes)
        return torch.fft.irfft(waves, n=state.shape[-1])


class Energy(Small):
    def change(self, state):
        with torch.enable_grad():
            point = state if state.requires_grad else state.detach().requires_grad_()
            energy = functional.softplus(self.mix(point)).sum()
            return torch.autograd.grad(energy, point, create_graph=self.training)[0]


class CachedTable(Small):
    def add(self):
        self.rows = 0
        self.register_buffer("table", torch.zeros(0), persistent=False)

    def change(self, state):
        if (length := state.shape[-1]) > self.rows:
            self.table, self.rows = torch.arange(length).float().cos(), length
        return self.mix(state * self.table[:length])


class StoredTable(CachedTable):
    def add(self):
        self.rows = 0
        self.register_buffer("table", torch.zeros(0))


class SparseEmbedding(Small):
    def add(self):
        self.embed = nn.Embedding(3, self.width, sparse=True)

    def start(self, inputs):
        seen = self.embed((inputs[:, 0] > 0).long()).mT
        return seen, seen


class OnlySparse(SparseEmbedding):
    def add(self):
        self.requires_grad_(False)
        super().add()


class ExtraState(Small):
    def add(self):
        self.updates = 0

    def start(self, inputs):
        self.updates += self.training
        return super().start(inputs / (1 + self.updates))

    def get_extra_state(self):
        return {"updates": self.updates, "note": "text", "range": (torch.zeros(2), None)}

    def set_extra_state(self, state):
        self.updates = state["updates"]


class FrozenEncoder(Small):
    def add(self):
        layers = self.embed, nn.BatchNorm1d(self.width), nn.Dropout()
        self.embed = nn.Sequential(*layers).requires_grad_(False).eval()


class Compiled(Small):
    def add(self):
        self.mix = torch.compile(self.mix, backend="eager")


class Tied(Small):
    def add(self):
        self.again = nn.Conv1d(self.width, self.width, 3, padding=1)
        self.again.weight = self.mix.weight

    def change(self, state):
        return self.again(self.mix(state).relu())


class Parametrized(Small):
    def add(self):
        parametrizations.weight_norm(self.embed)
        parametrizations.spectral_norm(self.mix)
        self.turn = parametrizations.orthogonal(nn.Linear(self.width, self.width))

    def change(self, state):
        return self.turn(self.mix(state).mT).mT


class OldSpectralNorm(Small):
    def add(self):
        nn.utils.spectral_norm(self.mix)


class Pruned(Small):
    def add(self):
        prune.l1_unstructured(self.mix, "weight", 0.5)


class Hooked(Small):
    def add(self):
        self.mix.register_forward_hook(lambda module, inputs, output: 2 * output)
        self.mix.register_full_backward_pre_hook(lambda module, grads: (grads[0] / 3,))
        self.head.weight.register_hook(lambda gradient: -gradient)


class Unused(Small):
    def add(self):
        self.spare = nn.Linear(3, 3)


class IntegerBuffers(Small):
    def add(self):
        self.register_buffer("updates", torch.tensor(0))
        self.register_buffer("kept", torch.arange(self.width)[:, None] % 3 > 0)
        self.order = nn.Parameter(torch.randperm(self.width)[None], requires_grad=False)

    def start(self, inputs):
        self.updates += self.training
        return super().start(inputs)

    def change(self, state):
        return self.mix(state[:, self.order[0]] * self.kept) / (1 + self.updates)


class MixedTypes(Small):
    def add(self):
        self.mix.double()
        self.gain = nn.Parameter(torch.tensor(1.0, dtype=torch.float64))

    def change(self, state):
        return (self.gain * self.mix(state.double())).float()


class SparseBuffer(Small):
    def add(self):
        self.register_buffer("edges", torch.eye(self.width).roll(1, 0).to_sparse())

    def change(self, state):
        by_channel = state.transpose(0, 1)
        moved = torch.sparse.mm(self.edges, by_channel.flatten(1)).view(by_channel.shape)
        return self.mix(moved.transpose(0, 1))


class Lazy(Small):
    def add(self):
        self.head = nn.LazyConv1d(2, 1)


class BatchNorm(Small):
    def add(self):
        self.embed = nn.Sequential(self.embed, nn.BatchNorm1d(self.width, momentum=None))


class Dropout(Small):
    def change(self, state):
        return self.mix(functional.dropout(state, 0.3, self.training))


class Recurrent(Small):
    def add(self):
        self.lstm = nn.LSTM(self.width, self.width, batch_first=True)

    def change(self, state):
        return self.lstm(state.mT)[0].mT


class Attention(Small):
    def add(self):
        self.layer = nn.TransformerEncoderLayer(self.width, 2, 8, dropout=0, batch_first=True)

    def change(self, state):
        return self.layer(state.mT).mT


class SecondDerivative(DeepThinking):
    """Our fast convolution, under a gradient that is itself trained."""

    def step(self, state, context, done):
        with torch.enable_grad():
            point = state if state.requires_grad else state.detach().requires_grad_()
            energy = super().step(point, context, done).sum()
            return state + torch.autograd.grad(energy, point, create_graph=self.training)[0]


class SideGradient(DeepThinking):
    """A gradient that is used as a constant must not reach our convolution's weights."""

    def step(self, state, context, done):
        with torch.enable_grad():
            point = state.detach().requires_grad_()
            (slope,) = torch.autograd.grad(super().step(point, context.detach(), done).sum(), point)
        return super().step(state + slope, context, done)


class NormedFastConv(DeepThinking):
    def __init__(self, settings):
        super().__init__(settings)
        nn.utils.spectral_norm(self.pairs[0][0].conv1)
        parametrizations.weight_norm(self.pairs[0][0].conv2)


class OwnCheckpoint(Small):
    def change(self, state):
        return checkpoint(self.mix, state, use_reentrant=False)


class FreezesLater(Small):
    def add(self):
        self.updates, self.drop = 0, nn.Dropout(0.5)

    def start(self, inputs):
        self.updates += self.training
        if self.updates == 2:
            self.embed.requires_grad_(False)
            self.drop.eval()
        return super().start(self.drop(inputs) if self.updates > 1 else inputs)


class OwnTrain(Small):
    def add(self):
        self.norm = nn.BatchNorm1d(self.width)

    def train(self, mode=True):
        super().train(mode)
        self.norm.eval()
        return self

    def start(self, inputs):
        if self.norm.training:  # The plain loop never calls `train`.
            self.train()
        return super().start(inputs)

    def change(self, state):
        return self.mix(self.norm(state))


class Strided(Small):
    def add(self):
        self.turn = nn.Parameter(torch.randn(self.width, 2 * self.width)[:, ::2])

    def change(self, state):
        return self.turn @ state / self.width


class ClampedInPlace(Small):
    def start(self, inputs):
        if self.training:
            self.mix.weight.data.clamp_(-0.1, 0.1)
        return super().start(inputs)


class Functional(DeepThinking):
    def step(self, state, context, done):
        step = super().step
        out, change = torch.func.jvp(lambda x: step(x, context, done), (state,), (state,))
        return out + 0.1 * change


class StraightThrough(Small):
    class Sign(torch.autograd.Function):
        forward = staticmethod(lambda ctx, weight: weight.sign() / 8)
        backward = staticmethod(lambda ctx, gradient: gradient)

    def change(self, state):
        return functional.conv1d(state, self.Sign.apply(self.mix.weight), padding=1)


class Renormalised(Small):
    def add(self):
        self.embed = nn.Embedding(3, self.width, padding_idx=2, max_norm=1.0)

    start = SparseEmbedding.start


class RenamesItsWeights(Small):
    def add(self):
        def to_disk(module, state, prefix, metadata):
            state["kernel"] = state.pop("mix.weight").clone()

        def from_disk(module, state, *others):
            state["mix.weight"] = state.pop("kernel")

        self.register_state_dict_post_hook(to_disk)
        self.register_load_state_dict_pre_hook(from_disk)


class Observed(Small):
    def add(self):
        self.rounding = torch.ao.quantization.FakeQuantize()

    def change(self, state):
        weight = self.rounding(self.mix.weight)
        return functional.conv1d(state, weight, padding=1)

    def train(self, mode=True):
        self.rounding.enable_observer(mode)
        return super().train(mode)


class EmptyWeight(Small):
    def add(self):
        self.registers, self.more = (nn.Parameter(torch.zeros(0, self.width)) for _ in range(2))

    def change(self, state):
        return self.mix(state) + self.registers.sum()


class LateBuffer(Small):
    def change(self, state):
        if not hasattr(self, "offsets"):
            self.register_buffer("offsets", torch.arange(self.width)[:, None] / 9, persistent=False)
        return self.mix(state + self.offsets)
