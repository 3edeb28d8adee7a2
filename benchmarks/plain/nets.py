"""The nets, in float32 and torch's default memory layout, with copies of dtsweep's weights."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.config.parts import part
from dtcore.problems import problem_of


class PlainNet(nn.Module):
    def __init__(self, ours: nn.Module, settings: Settings) -> None:
        super().__init__()
        self.settings, self.problem = settings, problem_of(settings)
        self.weights = self.arranged(ours.state_dict())
        trained = dict(ours.named_parameters())
        for name, weight in self.weights.items():
            copy = weight.clone(memory_format=torch.contiguous_format)
            is_buffer = name not in trained and name in ours.state_dict()
            self.weights[name] = copy if is_buffer else nn.Parameter(copy)
        self.trained = nn.ParameterList(w for w in self.weights.values() if w.requires_grad)

    def arranged(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Give the weights the shapes that this net takes."""
        return dict(weights)

    def start(self, inputs: Tensor) -> tuple[Any, Tensor]:
        raise NotImplementedError

    def step(self, state: Any, context: Tensor) -> Any:
        raise NotImplementedError

    def read(self, state: Any) -> Tensor:
        raise NotImplementedError

    def compiled(self, *, frozen: bool = False) -> "PlainNet":
        """Put an iteration and the head under `torch.compile`.

        A whole unroll would be compiled anew for every length that a batch takes.
        """
        for name in ("step", "read"):
            own = torch.compile(getattr(self, name), dynamic=False, options={"freezing": frozen})
            setattr(self, name, own)
        return self

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weights[f"{name}.weight"], self._bias(name))

    def conv(self, name: str, image: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = self.weights[f"{name}.weight"] if weight is None else weight
        convolve = functional.conv1d if image.dim() == 3 else functional.conv2d
        return convolve(image, weight, self._bias(name), padding=1)

    def _bias(self, name: str) -> Tensor | None:
        return self.weights.get(f"{name}.bias")


class DeepThinking(PlainNet):
    def arranged(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        recall = [weights.pop(f"recall.{share}.weight") for share in ("state", "input")]
        return _without_height(weights | {"recall.weight": torch.cat(recall, dim=1)})

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.conv("projection", inputs).relu(), inputs

    def step(self, state: Tensor, context: Tensor) -> Tensor:
        state = self.conv("recall", torch.cat([state, context], dim=1))
        state = state.relu() if self.problem.dimensions == 1 else state
        for block in ("pairs.0.0", "pairs.0.1"):
            hidden = self._norm(self.conv(f"{block}.conv1", state)).relu()
            state = (self._norm(self.conv(f"{block}.conv2", hidden)) + state).relu()
        return state

    def read(self, state: Tensor) -> Tensor:
        return self.conv("head.4", self.conv("head.2", self.conv("head.0", state).relu()).relu())

    def _norm(self, image: Tensor) -> Tensor:
        return functional.group_norm(image, 4) if self.settings.group_norm else image


class Lipschitz(PlainNet):
    """The kernels are normalised once for each unroll."""

    NORMALISED = ("state", *(f"pairs.0.{block}.conv{n}" for block in "01" for n in "12"))

    def arranged(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        return _without_height(weights)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        weights = {name: self.weights[f"{name}.weight"] for name in self.NORMALISED}
        self.kernels = {
            n: w / torch.linalg.matrix_norm(w.flatten(1), 2) for n, w in weights.items()
        }
        return self._conv_norm_elu("projection", 0, inputs), inputs

    def step(self, state: Tensor, context: Tensor) -> Tensor:
        state = functional.elu(self._normalised("state", state) + self.conv("input", context))
        for block in ("pairs.0.0", "pairs.0.1"):
            hidden = functional.elu(self._normalised(f"{block}.conv1", state))
            change = functional.elu(self._normalised(f"{block}.conv2", hidden))
            gate = self.weights[f"{block}.gate"].sigmoid().view(-1, *[1] * (state.dim() - 2))
            state = (1 - gate) * state + gate * change
        return state

    def read(self, state: Tensor) -> Tensor:
        hidden = self._conv_norm_elu("head", 3, self._conv_norm_elu("head", 0, state))
        return self.conv("head.6", hidden)

    def _normalised(self, name: str, image: Tensor) -> Tensor:
        return self.conv(name, image, self.kernels[name])

    def _conv_norm_elu(self, name: str, first: int, image: Tensor) -> Tensor:
        keys = ("running_mean", "running_var", "weight", "bias")
        mean, variance, gain, bias = (self.weights[f"{name}.{first + 1}.{key}"] for key in keys)
        image = self.conv(f"{name}.{first}", image)
        normed = functional.batch_norm(image, mean, variance, gain, bias, self.training)
        return functional.elu(normed)


class Recurrent(PlainNet):
    """torch's own cells. A token's last channel is Graves's flag, and the state is a tuple."""

    def arranged(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        flagged = torch.cat([weights.pop("input.weight"), weights.pop("flag")[:, None]], dim=1)
        return weights | {"flagged.weight": flagged}

    def start(self, inputs: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
        zeros = inputs.new_zeros(len(inputs), self.settings.width)
        unused = self.weights["flagged.weight"].shape[1] - 1 - inputs.shape[1]
        tokens = functional.pad(inputs.permute(2, 0, 1), (0, unused))
        return (zeros,) * (1 + (self.settings.model == "lstm")), tokens

    def step(self, state: tuple[Tensor, ...], context: Tensor) -> tuple[Tensor, ...]:
        if self.settings.model == "lstm":
            return torch.lstm_cell(context, state, *self._cell_weights())
        cell = torch.gru_cell if self.settings.model == "gru" else torch.rnn_tanh_cell
        return (cell(context, state[0], *self._cell_weights()),)

    def read(self, state: tuple[Tensor, ...]) -> Tensor:
        return torch.unflatten(self.linear("head", state[0]), -1, (self.problem.classes, -1))

    def read_all_tokens(self, inputs: Tensor) -> Tensor:
        """Take a step on each token, in the one call that `nn.LSTM` and its like make."""
        state, tokens = self.start(inputs)
        first = tuple(vectors[None] for vectors in state)
        layer = getattr(torch, self.settings.model.replace("rnn", "rnn_tanh"))
        outputs = layer(
            functional.pad(tokens, (0, 1), value=1),
            first if len(first) == 2 else first[0],
            self._cell_weights(),
            *(True, 1, 0.0, self.training, False, False),  # One layer, with biases.
        )[0]
        return self.read((outputs,)).permute(1, 2, 0, 3)

    def _cell_weights(self) -> list[Tensor]:
        names = ("flagged.weight", "state.0.weight", "input.bias", "state.0.bias")
        return [self.weights[name] for name in names]


class Peers(PlainNet):
    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        cells = inputs.view(-1, 3, 3, 3, 3, 1)
        kinds = (cells != 9).long() + (cells == torch.arange(9))
        embedded = functional.embedding(kinds, self.weights["embed.weight"])
        return torch.zeros_like(embedded), embedded

    def step(self, state: Tensor, context: Tensor) -> Tensor:
        h = state + context
        sent = self.linear("tell", h).relu()
        received = self.linear("own", h)
        groups = (("of_cell", (5,)), ("of_unit", (3, 4)), ("of_unit", (2, 4)), ("of_unit", (1, 2)))
        for name, axes in groups:
            hidden = self.linear(f"{name}.0", sent.sum(dim=axes, keepdim=True)).relu()
            received = received + self.linear(f"{name}.2", hidden)
        h = h + self.linear("change", received.relu())
        return functional.rms_norm(h, h.shape[-1:], eps=1e-6)

    def read(self, state: Tensor) -> Tensor:
        return self.linear("head", state).view(-1, 9, 9, 9).permute(0, 3, 1, 2)


class Attending(PlainNet):
    """What the transformer and TRM share. Their inputs are tokens, along one axis."""

    def prepare(self, positions: int, device: torch.device) -> None:
        pairs = self.settings.width // self.settings.heads // 2
        rates = 10_000 ** -(torch.arange(pairs, device=device) / pairs)
        angles = torch.arange(positions, device=device)[:, None] * rates
        self.cos, self.sin = angles.cos(), angles.sin()

    def attention(self, name: str, h: Tensor, causal: bool, rotary: bool = True) -> Tensor:
        by_head = torch.unflatten(
            self.linear(f"{name}.project", h), 2, (3, self.settings.heads, -1)
        )
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4)
        if rotary:
            queries, keys = self._rotated(queries), self._rotated(keys)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, is_causal=causal)
        return self.linear(f"{name}.merge", mixed.transpose(1, 2).flatten(2))

    def _rotated(self, vectors: Tensor) -> Tensor:
        x, y = vectors[..., ::2], vectors[..., 1::2]
        return torch.cat([x * self.cos - y * self.sin, x * self.sin + y * self.cos], dim=-1)


class Transformer(Attending):
    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        self.prepare(inputs.shape[1], inputs.device)
        embedded = functional.embedding(inputs, self.weights["embed.weight"])
        return torch.zeros_like(embedded), embedded

    def step(self, state: Tensor, context: Tensor) -> Tensor:
        h, settings = state + context, self.settings
        for layer in (f"blocks.0.{number}" for number in range(settings.layers)):
            normed = self._norm(f"{layer}.norm1", h)
            h = h + self.attention(layer, normed, settings.causal, settings.positions == "rotary")
            hidden = self.linear(f"{layer}.widen", self._norm(f"{layer}.norm2", h))
            h = h + self.linear(f"{layer}.narrow", functional.gelu(hidden))
        return self._norm(f"blocks.0.{settings.layers}", h)

    def read(self, state: Tensor) -> Tensor:
        return self.linear("head", state).transpose(1, 2)

    def _norm(self, name: str, h: Tensor) -> Tensor:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(h, h.shape[-1:], gain, bias)


class TRM(Attending):
    def start(self, inputs: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
        self.shape = inputs.shape[1:]
        embedded = functional.embedding(inputs.flatten(1), self.weights["embed.weight"])
        extra = functional.pad(self.weights["first_position"][None], (0, 0, 0, 15))
        x = torch.cat([extra.expand(len(inputs), -1, -1), embedded], dim=1)
        self.prepare(x.shape[1], x.device)
        y, z = (first.expand_as(x).clone() for first in self.weights["first_states"])
        return (y, z), x

    def step(self, state: tuple[Tensor, Tensor], context: Tensor) -> tuple[Tensor, Tensor]:
        y, z = state
        for _ in range(self.settings.cycles):
            z = self.layers(z + y + context)
        return self.layers(y + z), z

    def read(self, state: tuple[Tensor, Tensor]) -> Tensor:
        return torch.unflatten(self.linear("head", state[0][:, 16:]).mT, 2, self.shape)

    def compiled(self, *, frozen: bool = False) -> PlainNet:
        """One compiled copy of the layers serves all the cycles."""
        vars(self)["layers"] = torch.compile(self.layers, dynamic=False)
        return self

    def layers(self, h: Tensor) -> Tensor:
        for layer in (f"f.{number}" for number in range(self.settings.layers)):
            h = h + self.attention(f"{layer}.of_positions", h, causal=False)
            h = functional.rms_norm(h, h.shape[-1:], eps=1e-5)
            gate, value = self.linear(f"{layer}.of_channels.widen", h).chunk(2, dim=-1)
            h = h + self.linear(f"{layer}.of_channels.narrow", functional.silu(gate) * value)
            h = functional.rms_norm(h, h.shape[-1:], eps=1e-5)
        return h


class Own(PlainNet):
    """A user's net, as its class makes it."""

    def __init__(self, ours: nn.Module, settings: Settings) -> None:
        nn.Module.__init__(self)
        self.settings, self.problem = settings, problem_of(settings)
        self.net = part("model", settings.model)(settings)
        self.net.load_state_dict(ours.state_dict())

    def start(self, inputs: Tensor) -> Any:
        return self.net.start(inputs)

    def step(self, state: Any, context: Tensor) -> Any:
        return self.net.step(state, context, 0)

    def read(self, state: Any) -> Any:
        return self.net.read(state)


NETS: dict[str, type[PlainNet]] = {
    "dt": DeepThinking,
    "dt_l": Lipschitz,
    "peers": Peers,
    "transformer": Transformer,
    "trm": TRM,
    **dict.fromkeys(("rnn", "lstm", "gru"), Recurrent),
}


def plain_net(ours: nn.Module, settings: Settings) -> PlainNet:
    """Return the plain version of one of dtsweep's nets, on the same device."""
    return NETS.get(settings.model, Own)(ours, settings)


def _without_height(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """dtsweep takes a string as an image of height 1, where the plain loop uses `conv1d`."""
    return {name: w.squeeze(2) if w.dim() == 4 else w for name, w in weights.items()}
