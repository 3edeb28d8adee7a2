"""Cases that we wrote after other projects' bug reports. Each names its report."""

import copy

import torch
from torch import nn
from torch.nn import functional

from tests.dtcore.contract.nets import Small


class MergesInEval(Small):
    """microsoft/LoRA 61."""

    def add(self):
        self.extra, self.merged = nn.Parameter(0.1 * torch.randn_like(self.mix.weight)), False

    def train(self, mode=True):
        if mode == self.merged:
            self.mix.weight.data += self.extra.data * (-1 if mode else 1)
            self.merged = not mode
        return super().train(mode)

    def change(self, state):
        unmerged = 0 if self.merged else functional.conv1d(state, self.extra, padding=1)
        return self.mix(state) + unmerged


class ReassignedBuffer(Small):
    """pytorch/pytorch 84053."""

    def add(self):
        self.register_buffer("mean", torch.tensor(0.0))

    def start(self, inputs):
        before = self.mean
        if self.training:
            self.mean = 0.9 * before + 0.1 * inputs.mean()
        return super().start(inputs - before)


class Aliased(Small):
    """luxonis/luxonis-train 372."""

    def add(self):
        self.same, self.nested = self.mix, nn.ModuleDict({"same": self.mix})


class OwnTeacher(Small):
    """lightly-ai/lightly-train 892: an average with a warm-up that a Python number counts."""

    def add(self):
        self.teacher, self.updates = copy.deepcopy(self.embed).requires_grad_(False), 0

    def start(self, inputs):
        if self.training:
            self.updates += 1
            self.teacher.weight.data.lerp_(self.embed.weight.data, 1 / (1 + self.updates))
        return self.embed(inputs), self.teacher(inputs)


class ExpertBias(Small):
    """pytorch/torchtitan 3985: a buffer that follows how often a batch chose each expert."""

    def add(self):
        self.register_buffer("bias", torch.zeros(self.width, 1))

    def start(self, inputs):
        seen = self.embed(inputs)
        chosen = seen + self.bias > 0
        if self.training:
            self.bias = self.bias + 0.1 * (0.5 - chosen.float().mean(dim=(0, 2))).sign()[:, None]
        return seen, seen * chosen


class ScalingInADict(Small):
    """Tencent/YOLO-Master 211: a warm-up that validation must see, under `ema` too."""

    def add(self):
        self.scaling = {"default": 0.0}

    def read(self, state):
        if self.training:
            self.scaling["default"] = 1.0
        return self.scaling["default"] * self.head(state)


class Wrapper(torch.optim.Optimizer):
    """NVIDIA/apex 766: loading gives the inner optimizer groups that this one does not see."""

    def __init__(self, params, lr, weight_decay):
        self.inner = torch.optim.SGD(params, lr=lr, momentum=0.9, weight_decay=weight_decay)
        self.param_groups, self.defaults = self.inner.param_groups, self.inner.defaults

    def step(self):
        self.inner.step()

    def state_dict(self):
        return self.inner.state_dict()

    def load_state_dict(self, state):
        self.inner.load_state_dict(state)


class KeepsAGroup(torch.optim.SGD):
    """LoganBooker/prodigy-plus-schedule-free 28: loading replaces a group that it holds on to."""

    def __init__(self, params, lr, weight_decay):
        super().__init__(params, lr=lr, weight_decay=weight_decay)
        first = self.param_groups[0]
        self.shared = lambda: first

    def step(self):
        self.shared()["steps"] = steps = self.shared().get("steps", 0) + 1
        for weight in self.shared()["params"]:
            weight.grad *= steps
        super().step()


class OwnKey(torch.optim.SGD):
    """modelscope/ms-swift 9517: a key of its own in each group."""

    def __init__(self, params, lr, weight_decay):
        weights = [weight for group in params for weight in group["params"]]
        groups = [{"params": [weight], "lr_mult": 1 / weight.dim()} for weight in weights]
        super().__init__(groups, lr=lr, weight_decay=weight_decay)

    def step(self):
        for group in self.param_groups:
            group["params"][0].grad *= group["lr_mult"]
        super().step()
