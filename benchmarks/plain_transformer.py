"""The plain loop of a looped transformer, from torch's own layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.methods import Batch
from dtcore.optim.muon import Muon
from dtcore.problems import problem_of


class Plain(nn.Module):
    def __init__(self, settings: Settings, *, compiled: bool) -> None:
        super().__init__()
        self.settings, self.problem, width = settings, problem_of(settings), settings.width
        self.embed = nn.Embedding(self.problem.vocabulary or 0, width)
        self.layer = nn.TransformerEncoderLayer(
            width, settings.heads, 2 * width, 0, "gelu", batch_first=True, norm_first=True
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, self.problem.classes)
        self.optimizer = Muon([{"params": [*self.parameters()], "lr": 1e-3}], settings.weight_decay)
        self.step = torch.compile(self.iterate, dynamic=True) if compiled else self.iterate

    def iterate(self, state: Tensor, embedded: Tensor, mask: Tensor) -> Tensor:
        only_causal = self.settings.window is None
        next_state: Tensor = self.norm(self.layer(state + embedded, mask, is_causal=only_causal))
        return next_state

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        places = torch.arange(inputs.shape[1], device=inputs.device)
        back = places[:, None] - places
        hidden = (back < 0) | (back > (self.settings.window or len(back)))
        embedded = self.embed(inputs)
        return torch.zeros_like(embedded), embedded, torch.where(hidden, -torch.inf, 0.0)

    def update(self, batch: Batch, without_gradient: int, count: int) -> None:
        state, *given = self.train().start(batch.inputs)
        for done in range(without_gradient + count):
            with torch.set_grad_enabled(done >= without_gradient):
                state = self.step(state, *given)
        scored, smoothing = self.problem.scored(batch.inputs), self.settings.label_smoothing
        logits, targets = self.head(state)[scored], batch.targets[scored]
        self.optimizer.zero_grad()
        torch.autograd.backward(
            functional.cross_entropy(logits, targets, label_smoothing=smoothing)
        )
        self.optimizer.step()

    @torch.no_grad()
    def test(self, inputs: Tensor, targets: Tensor, iterations: int) -> list[float]:
        (state, *given), scored, curve = self.eval().start(inputs), self.problem.scored(inputs), []
        assert scored is not None
        for _ in range(iterations):
            state = self.step(state, *given)
            wrong = (self.head(state).argmax(dim=2) != targets) & scored
            curve.append((~wrong.any(dim=1)).float().mean().item())
        return curve
