from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from benchmarks.plain.authors import authors_update
from benchmarks.plain.nets import plain_net
from dtcore.build import build_network
from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError
from dtcore.data import generate, splits_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.methods.progressive import Unroll
from dtcore.optim.build import build_optimizer
from dtcore.optim.group_rates import GroupRates
from dtcore.optim.learning_rate import learning_rate
from dtcore.problems import settings_for
from dtcore.train import train
from dtcore.train.loop import train_epochs
from dtcore.train.update import Update
from tests.dtcore.batches import batch_with
from tests.weights import same_weights

CPU = torch.device("cpu")
TINY = settings_for(
    "prefix_sums",
    train_data=6,
    train_examples=100,
    width=8,
    max_iters=3,
    alpha=0.5,
    batch_size=20,
    epochs=4,
    warmup_epochs=2,
    lr_milestones=(3,),
    lr=0.01,
)
LEARNS = replace(
    TINY, width=16, train_examples=1000, epochs=8, lr=5e-3, init_gain=1.5, lr_milestones=(7,)
)


def test_a_small_net_learns_short_sums():
    run = train(LEARNS)
    assert run.history[0].val_accuracy < 0.5
    assert run.train_accuracy > 0.95
    curve = evaluate(run.network(), LEARNS, generate("prefix_sums", 6, 100), 3)
    assert curve.accuracy[-1] > 0.95


@pytest.mark.parametrize(
    "changes",
    [
        {"optimizer": "adam", "warmup_updates": 11},
        {"optimizer": "muon", "alpha": 1.0, "patch_size": 2},
        {"optimizer": "adamw", "scheduler": "cosine", "lr_throttle": True},
        {"optimizer": "radam", "group_norm": True},
        {"optimizer": "sgd", "model": "feedforward", "alpha": 1.0},
    ],
    ids=str,
)
def test_a_resumed_run_equals_an_uninterrupted_one(changes, tmp_path):
    settings, path = TINY.changed(**changes), tmp_path / "run.pt"
    epochs = list(train_epochs(settings, splits_for(settings), "cpu"))
    epochs[1].save(path)
    resumed = train(settings, path=path)
    assert same_weights(resumed.last, epochs[-1].last)
    assert same_weights(resumed.best, epochs[-1].best)
    assert [e.loss for e in resumed.history] == [e.loss for e in epochs[-1].history]
    assert Checkpoint.load(path).finished


def test_the_seed_decides_the_run_and_the_global_generator_is_left_alone():
    before = torch.get_rng_state()
    first = train(TINY)
    assert torch.equal(before, torch.get_rng_state())
    torch.manual_seed(123)
    assert same_weights(first.last, train(TINY).last)
    assert not same_weights(first.last, train(TINY.changed(seed=1)).last)


def test_best_is_the_last_epoch_with_the_top_validation_accuracy():
    settings = TINY.changed(epochs=12, lr=0.03, lr_milestones=())
    epochs = list(train_epochs(settings, splits_for(settings), "cpu"))
    scores = [epoch.val_accuracy for epoch in epochs[-1].history]
    assert len(set(scores)) < len(scores)
    assert scores != sorted(scores)
    for done, checkpoint in enumerate(epochs, start=1):
        top = max(range(done), key=lambda epoch: (scores[epoch], epoch))
        assert same_weights(checkpoint.best, epochs[top].last)


def test_a_loss_that_is_not_finite_ends_the_run():
    run = train(TINY.changed(optimizer="sgd", lr=1e12, clip=None))
    assert run.diverged
    assert run.finished
    assert [(epoch.loss, epoch.val_accuracy) for epoch in run.history] == [(None, None)]


def test_a_checkpoint_is_refused_when_it_is_cut_or_of_another_run(tmp_path):
    path = tmp_path / "run.pt"
    train(TINY, path=path)
    with pytest.raises(CheckpointError, match="other settings"):
        train(TINY.changed(lr=0.5), path=path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(CheckpointError, match="damaged"):
        train(TINY, path=path)


@pytest.mark.parametrize("alpha", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("problem", ["prefix_sums", "mazes"])
def test_the_tuned_path_makes_the_plain_loops_updates(problem, alpha):
    settings = TINY.changed(problem=problem, alpha=alpha, optimizer="sgd", clip=0.01)
    batch, tuned = generate(problem, 5, 4), build_network(settings)
    plain, start = plain_net(tuned, settings), plain_net(tuned, settings)
    update = Update(tuned, settings)
    update.rates.set(1.0)
    theirs = torch.optim.SGD(plain.parameters(), 1.0, 0.9, weight_decay=settings.weight_decay)
    for unroll in (Unroll(0, 2), Unroll(2, 1), Unroll(1, 2)):
        update(batch_with(*tensors(batch, CPU), unroll))
        authors_update(plain, theirs, *tensors(batch, CPU), unroll)
    copies = (plain_net(tuned, settings).trained, plain.trained, start.trained)
    for mine, expected, initial in zip(*copies, strict=True):
        assert (mine - expected).abs().max() < 0.01 * (expected - initial).abs().max()


def test_a_parameter_without_a_gradient_is_not_updated():
    settings = TINY.changed(alpha=1.0, weight_decay=0.1)
    network, batch = build_network(settings), generate("prefix_sums", 6, 4)
    update = Update(network, settings)
    update(batch_with(*tensors(batch, CPU), Unroll(0, 1)))
    projection, head = network.projection.weight.clone(), network.head[0].weight.clone()
    update(batch_with(*tensors(batch, CPU), Unroll(1, 1)))
    assert torch.equal(projection, network.projection.weight)
    assert not torch.equal(head, network.head[0].weight)


@pytest.mark.parametrize("alpha", [0.5, 1.0])
def test_bfloat16_gradients_point_as_float32_ones_do(alpha):
    gradients = []
    for precision in ("float32", "bfloat16"):
        settings = TINY.changed(alpha=alpha, precision=precision, init_gain=2.0)
        network, batch = build_network(settings), generate("prefix_sums", 6, 8)
        Update(network, settings)(batch_with(*tensors(batch, CPU), Unroll(1, 2)))
        gradients.append({n: p.grad for n, p in network.named_parameters() if p.grad is not None})
    exact, rounded = gradients
    assert exact.keys() == rounded.keys()
    assert not same_weights(exact, rounded)
    for name in exact:
        assert torch.cosine_similarity(exact[name].flatten(), rounded[name].flatten(), 0) > 0.95


def test_unrolls_are_uniform_within_max_iters():
    stream = np.random.PCG64(0)
    drawn = [Unroll.draw(3, stream) for _ in range(9000)]
    shares = {unroll: drawn.count(unroll) / 9000 for unroll in set(drawn)}
    expected = {(n, k): 1 / 3 / (3 - n) for n in range(3) for k in range(1, 4 - n)}
    assert shares == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("scheduler", "rates"),
    [
        ("constant", [0.393469, 1, 1, 1]),
        ("step", [0.393469, 1, 1, 0.1]),
        ("cosine", [0.393469, 0.853553, 0.5, 0.146447]),
    ],
)
def test_warm_up_multiplies_each_schedule(scheduler, rates):
    settings = TINY.changed(lr=1.0, scheduler=scheduler)
    assert [learning_rate(settings, e) for e in range(4)] == pytest.approx(rates, abs=1e-6)


def test_a_warm_up_in_updates_rises_linearly_across_epochs():
    settings = TINY.changed(lr=0.006, warmup_epochs=0, warmup_updates=6, epochs=2)
    rates = []
    with register_optimizer_step_pre_hook(lambda o, *_: rates.append(o.param_groups[0]["lr"])):
        train(settings)
    assert rates == pytest.approx([0.001, 0.002, 0.003, 0.004, 0.005, 0.006, 0.006, 0.006])


def test_label_smoothing_sets_the_confidence_that_a_net_learns():
    run = train(LEARNS.changed(label_smoothing=0.4))
    network = run.network()
    inputs, targets = tensors(generate("prefix_sums", 6, 100), CPU)
    with torch.no_grad():
        logits = network.read(network.advance(*network.start(inputs), 0, LEARNS.max_iters))
    confidence = logits.softmax(dim=1).gather(1, targets[:, None])
    assert float(confidence.median()) == pytest.approx(0.8, abs=0.03)


def test_the_throttle_leaves_a_feed_forward_net_alone():
    settings = TINY.changed(model="feedforward", lr_throttle=True)
    optimizer = build_optimizer(network := build_network(settings), settings)
    rates = GroupRates(optimizer, network, settings)
    rates.set(1.0)
    assert {group["lr"] for group in optimizer.param_groups if group["params"]} == {1.0}


def test_the_split_recall_convolution_starts_as_the_whole_one_would():
    recall = build_network(settings_for("chess", width=20, init_gain=2.0)).recall
    for weight in recall.parameters():
        assert weight.abs().max().item() == pytest.approx(2 / (32 * 9) ** 0.5, rel=0.01)
