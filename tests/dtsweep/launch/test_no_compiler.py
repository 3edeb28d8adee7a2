import subprocess
import sys

SCRIPT = """
import sys, torch
from dtcore import operations
from dtcore.problems import settings_for
from dtcore.train import train
from dtsweep.launch.no_compiler import put_off_the_compiler

put_off_the_compiler()
tiny = {"width": 4, "max_iters": 2, "epochs": 1, "train_examples": 10, "batch_size": 4}
for name in ("adam", "radam", "sgd", "muon"):
    train(settings := settings_for("prefix_sums", optimizer=name, **tiny))
print(operations.of_training(settings, [None]) > 0, "torch._dynamo.eval_frame" in sys.modules)
print(torch.compile(lambda x: x + 1, backend="eager")(torch.ones(())).item())
"""


def test_training_and_counting_do_not_load_the_compiler_which_still_works():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ran.stdout.split() == ["True", "False", "2.0"], ran.stderr
