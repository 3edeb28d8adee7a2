"""Times the bit flip probe against a loop over single examples and bits, at width 32 on 48 bits."""

import time
from collections import defaultdict

import torch

from dtcore.config.evaluation import ProbeOptions
from dtcore.data import Examples, generate
from dtcore.devices import fast_paths
from dtcore.devices.transfer import tensors
from dtcore.evaluate.probes import probe
from dtcore.kernels.convolution import weights_fixed
from dtcore.networks import Network
from dtcore.problems import settings_for
from dtcore.train import train

EXAMPLES, AFTER, LAST = 100, 50, 100
CPU = torch.device("cpu")
SETTINGS = settings_for(
    "prefix_sums",
    train_data=12,
    train_examples=2000,
    width=32,
    max_iters=10,
    alpha=0.5,
    init_gain=1.5,
    lr=6e-3,
    weight_decay=1e-5,
    batch_size=20,
    epochs=12,
    warmup_epochs=2,
    lr_milestones=(9,),
)


def ratio(total: int, count: int) -> float | None:
    return total / count if count else None


@torch.no_grad()
def flip_one_by_one(
    network: Network, examples: Examples, after: int, last: int
) -> dict[str, list[float | None]]:
    """Solve an example again for each flip, but read no more than needed, and stop early."""

    def answer(state: torch.Tensor) -> torch.Tensor:
        return network.read(state).argmax(dim=1)

    metrics = defaultdict(list)
    for bit in range(examples.rows.shape[1]):
        solved = recovered = iterations = changes = 0
        for example in examples.batches(1):
            inputs, target = tensors(example, CPU)
            state = network.advance(*network.start(inputs), 0, after)
            if not torch.equal(answer(state), target):
                continue
            solved += 1
            row = example.rows[example.indices]
            row[0, bit] ^= 1
            inputs, target = tensors(Examples.whole(example.problem, row), CPU)
            context, latest, changed = network.start(inputs)[1], answer(state), 0
            for done in range(after, last):
                state = network.step(state, context, done)
                before, latest = latest, answer(state)
                changed += int((latest != before).sum())
                if torch.equal(latest, target):
                    recovered, iterations = recovered + 1, iterations + done + 1 - after
                    changes += changed
                    break
        metrics["solved"].append(ratio(solved, len(examples)))
        metrics["recovered"].append(ratio(recovered, solved))
        metrics["recovery_iterations"].append(ratio(iterations, recovered))
        metrics["bit_changes"].append(ratio(changes, recovered))
        metrics["bit_changes_per_iteration"].append(ratio(changes, iterations))
    return dict(metrics)


def main() -> None:
    torch.set_num_threads(1)
    network, examples = train(SETTINGS).network(), generate("prefix_sums", 48, EXAMPLES)
    options = ProbeOptions(kind="bit_flip", iterations=LAST, after=AFTER)
    began = time.perf_counter()
    in_batches = probe(network, SETTINGS, examples, options).metrics
    batched = time.perf_counter() - began
    recovered = sum(share or 0 for share in in_batches["recovered"]) / 48
    print(f"{EXAMPLES} examples, 48 flips each, {recovered:.1%} recovered, in {batched:.2f} s")
    for name, paths in (("torch's", ["winograd"]), ("our", [])):
        began = time.perf_counter()
        with fast_paths.without(*paths), weights_fixed(network):  # type: ignore[arg-type]
            equal = flip_one_by_one(network, examples, AFTER, LAST) == in_batches
        looped = time.perf_counter() - began
        outcome = f"{looped:.2f} s, {looped / batched:.1f} times as long. Equal: {equal}"
        print(f"A loop with {name} convolution: {outcome}", flush=True)


if __name__ == "__main__":
    main()
