"""A user's own methods, optimizers, metrics and variants of the papers' net."""

import pytest
import torch
import yaml
from torch.nn import functional

from dtcore.build import build_network
from dtcore.data import generate, splits_for
from dtcore.devices.transfer import tensors
from dtcore.methods.progressive import Unroll
from dtcore.plugins.folders import look_in
from dtcore.problems import settings_for
from dtcore.train import train
from dtsweep.api import load_network
from tests.dtcore.batches import batch_with
from tests.manual import EXTENDING, blocks, write_own_classes
from tests.weights import assert_resumes, assert_same_bits

TERMS = """
from dtcore import methods

class Terms:
    def extra_terms(self, states, logits, batch):
        assert {len(state) for state in states} == {len(logits)} and len(states) > 1
        return {"size": states[-1].square().mean()}

class OfACT(Terms, methods.ACT): ...
class OfPonderNet(Terms, methods.PonderNet): ...
class OfTokens(Terms, methods.TokenByToken): ...
"""
SIGNS = """
import torch

class Signs(torch.optim.Optimizer):
    def __init__(self, params, lr=1.0, weight_decay=0.0, boost: float = 1.0, shape=()):
        super().__init__(params, {"lr": lr, "done": 0})
        self.boost = boost

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            group["done"] += 1
            for weight in (w for w in group["params"] if w.grad is not None):
                weight -= self.boost * group["lr"] * weight.grad.sign() / group["done"]

class Asks(torch.optim.SGD):
    def step(self, closure):
        return super().step(closure)
"""
SMALL = {"train_data": 4, "train_examples": 25, "batch_size": 20, "width": 4, "max_iters": 3}


@pytest.fixture
def manual(project):
    write_own_classes(project.root)
    (project.root / "terms.py").write_text(TERMS)
    (project.root / "signs.py").write_text(SIGNS)
    look_in(project.root)
    return project


def run_id(project, base):
    return project.json("plan", project.tiny(f"base: {{{base}}}"))["trials"][0]["run_id"]


def test_the_manuals_study_runs_with_its_terms_and_its_metric(manual):
    (text,) = (text for text in blocks(EXTENDING, "yaml") if "extends: demo" in text)
    spec = yaml.safe_load(text.replace("demo", "tiny.yaml"))
    spec["evaluate"][0] |= {"data": 5, "iterations": 3, "examples": 6}
    ran = manual.run(manual.write(yaml.safe_dump(spec, sort_keys=False)), "--log", "tensorboard")
    assert ran.status == 0, ran.err
    arms = manual.table("runs").set_index("run_id").arm
    history = manual.table("history").assign(arm=lambda table: arms[table.run_id].values)
    has = history.groupby("arm")[["size", "first", "last"]].count() > 0
    assert has.loc[["Plain", "Small", "Every iteration"]].values.tolist() == [
        [0, 0, 0],
        [1, 0, 0],
        [0, 1, 1],
    ]

    metrics = manual.table("metrics")
    assert " ".join(metrics) == "run_id arm cell seed evaluation iteration metric value"
    network, (inputs, _) = load_network(arms.index[0]), generate("prefix_sums", 5, 6).encode()
    logits = network.read(network.advance(*network.start(torch.from_numpy(inputs)), 0, 3))
    expected = (logits[:, 0] - logits[:, 1]).abs().amin(dim=1).mean().item()
    assert metrics.value[2] == pytest.approx(expected, rel=1e-4)
    assert "Metrics on 5 bits" in manual.report()
    logged = b"".join(
        f.read_bytes() for f in manual.root.glob("results/sweeps/spec/tensorboard/*/events*")
    )
    assert (b"first" in logged, b"margin/" in logged) == (True, True)

    (file := manual.root / "small.py").write_text(file.read_text().replace("amin(", "amax("))
    manual.run("spec.yaml")
    assert manual.epochs_trained == 0  # The metric shares its file with two methods.
    assert sum(event.kind == "evaluating" for event in manual.events) == 6
    for name in ("small.py", "slow.py"):
        (manual.root / name).unlink()
    assert manual.cli("report", "spec").status == 0


def test_a_term_is_weighed_as_its_unrolls_cross_entropy_is(manual):
    settings = settings_for(
        "prefix_sums", **SMALL, alpha=0.25, method="small:SmallState", shrink=2.0
    )
    network = build_network(settings)
    inputs, targets = tensors(splits_for(settings).train, torch.device("cpu"))
    loss = network.trained_by.loss(network, batch_with(inputs, targets, Unroll(1, 1)))
    states = [network.advance(*network.start(inputs), 0, count) for count in (3, 2)]
    sizes = [2 * state.square().mean() for state in states]
    errors = [functional.cross_entropy(network.read(state), targets) for state in states]
    torch.testing.assert_close(loss.terms["size"], term := 0.75 * sizes[0] + 0.25 * sizes[1])
    torch.testing.assert_close(loss.total, term + 0.75 * errors[0] + 0.25 * errors[1])


@pytest.mark.parametrize(
    "base",
    [
        "method: terms:OfACT, alpha: 0.5",
        "method: terms:OfPonderNet",
        "method: terms:OfTokens, problem: addition, train_data: 2",
        "method: terms:OfACT, problem: addition, train_data: 2",
    ],
)
def test_every_method_takes_a_term_and_resumes(manual, base):
    assert_resumes(manual, manual.tiny(f"base: {{{base}}}\nevaluate: {{examples: 4}}"))
    assert manual.table("history")["size"].gt(0).all()


@pytest.mark.parametrize("halting", ["none", "act, halting_reads: least", "ponder"])
def test_a_tuple_state_works_under_every_method_and_probe(manual, halting):
    probes = ["kind: alignment, start: zeros", "kind: convergence", "kind: bit_flip"]
    probes += [f"kind: perturb, mode: {mode}" for mode in ("zeros", "swap", "noise")]
    listed = ", ".join(f"{{{probe}, iterations: 4, examples: 3}}" for probe in probes)
    text = f"base: {{model: slow:Slow, alpha: 0.5, recompute: true, halting: {halting}}}\n"
    text += f"probes: [{listed}]\n"
    text += "evaluate: [{rule: max_confidence}, {rule: settled, patience: 1, confidence: 0}]"
    assert_resumes(manual, manual.tiny(text))
    assert manual.table("probes").probe.nunique() == 6


@pytest.mark.parametrize(
    ("name", "changes", "reference"),
    [
        ("torch.optim:NAdam", {"beta2": 0.5}, lambda p: torch.optim.NAdam(p, betas=(0.9, 0.5))),
        ("torch.optim:RMSprop", {"momentum": 0.5}, lambda p: torch.optim.RMSprop(p, momentum=0.5)),
        ("adam", {"beta1": 0.5}, lambda p: torch.optim.Adam(p, betas=(0.5, 0.999))),
        ("sgd", {"momentum": 0.5}, lambda p: torch.optim.SGD(p, momentum=0.5)),
        ("sgd", {"momentum": 0}, torch.optim.SGD),
    ],
)
def test_an_optimizer_steps_as_torchs_own_does(name, changes, reference):
    plain = {
        "alpha": 0,
        "clip": None,
        "weight_decay": 0,
        "warmup_epochs": 0,
        "epochs": 3,
        "lr": 0.01,
    }
    settings = settings_for("prefix_sums", **SMALL, **plain | changes, optimizer=name)
    network = build_network(settings)
    batch = tensors(splits_for(settings).train, torch.device("cpu"))
    optimizer = reference(network.parameters())
    optimizer.param_groups[0]["lr"] = 0.01

    def closure():
        optimizer.zero_grad()
        state = network.advance(*network.start(batch[0]), 0, 3)
        (loss := functional.cross_entropy(network.read(state), batch[1])).backward()
        return loss

    for _ in range(settings.epochs):
        optimizer.step(closure)
    torch.testing.assert_close(train(settings).last, network.state_dict(), atol=2e-5, rtol=0)


def test_a_closure_gives_the_same_batchs_loss_again(manual):
    def trained(optimizer, epochs):
        changes = {"optimizer": optimizer, "epochs": epochs, "weight_decay": 0, "lr": 0.1}
        return train(settings_for("prefix_sums", **SMALL, **changes, alpha=0.5))

    assert_same_bits(trained("signs:Asks", 5), trained("torch.optim:SGD", 5))
    before, after = (epoch.loss for epoch in trained("torch.optim:LBFGS", 2).history)
    assert after < before


def test_a_users_optimizer_has_own_settings_and_resumes_with_its_groups(manual):
    assert_resumes(
        manual, manual.tiny("base: {optimizer: signs:Signs, boost: 2, lr_throttle: true}")
    )
    assert manual.table("runs").boost.tolist() == [2]


def test_a_setting_that_the_optimizer_does_not_read_changes_no_id_and_is_warned_of(manual):
    assert run_id(manual, "beta1: 0.9, momentum: 0.5, blocks: 2") == run_id(manual, "")
    assert (
        "base.momentum has no effect on the optimizer adam"
        in manual.cli("plan", manual.tiny("base: {momentum: 0.5}")).err
    )
    changes = ("", "beta1: 0.8", "beta2: 0.8", "optimizer: muon", "optimizer: muon, momentum: 0.9")
    assert len({run_id(manual, change) for change in changes}) == len(changes)


@pytest.mark.parametrize("model", ["dt", "feedforward", "dt_l", "slow:Slow"])
def test_blocks_are_built_and_counted(manual, model):
    manual.run(manual.tiny(f"base: {{model: '{model}', epochs: 1}}\ngrid: {{blocks: [1, 3]}}"))
    runs = manual.table("runs")
    built = [sum(w.numel() for w in load_network(run).parameters()) for run in runs.run_id]
    assert runs.parameters.tolist() == built
    assert built[1] - built[0] == {"feedforward": 2 * 192, "dt_l": 200}.get(model, 192)


@pytest.mark.parametrize(
    ("text", "edit", "message"),
    [
        ("base: {method: small:SmallState}", ("states[-1]", "states[9]"), "small.py:11)"),
        ("base: {method: small:SmallState}", ('"size"', '"lr"'), "'lr' has the name of a built-in"),
        ("base: {method: small:EveryIteration}", ("return Loss", "return "), "must return Loss"),
        (
            "base: {method: small:EveryIteration}",
            ("(losses) /", "(losses).detach() /"),
            "does not require grad",
        ),
        ("base: {method: small:SmallState, halting: act}", (), "must be a subclass of ACT"),
        ("base: {method: slow:Slow}", (), "must be a subclass of Method"),
        ("base: {method: act}", (), "Choose from: unrolled"),
        ("base: {optimizer: torch.nn:Tanh, weight_decay: 0}", (), "subclass of Optimizer"),
        ("base: {optimizer: torch.optim:Nadam}", (), "has no class or function Nadam"),
        ("base: {optimizer: torch.optim:Rprop}", (), "takes no weight decay"),
        ("base: {optimizer: torch.optim:SparseAdam, weight_decay: 0}", (), "dense gradients"),
        ("base: {beta2: 1}", (), "at least 0 and below 1"),
        ("evaluate: {metrics: small:margin}", ("top[:, 1]", "top[:, 2]"), "small.py:27)"),
        ("evaluate: {metrics: small:margin}", (".amin(dim=1)", ".amin()"), "one number for each"),
        ("evaluate: {metrics: small:SmallState}", (), "A metric is a function"),
        ("evaluate: {metrics: [small:margin, small:margin]}", (), "the name of an earlier one"),
    ],
)
def test_plan_names_the_line_and_the_cause(manual, text, edit, message):
    if edit:
        (file := manual.root / "small.py").write_text(file.read_text().replace(*edit))
    ran = manual.cli("plan", manual.tiny(text))
    assert ran.status == 2
    assert "spec.yaml:2: " in ran.err
    assert message in ran.err
