"""A pretend CUDA GPU, on which the GPU code runs on any machine.

It shows which path is taken, what is on which device, what waits for the GPU, and what follows an
error. It computes on the CPU, so it says nothing of speed, or of cuDNN's rounding.

It cannot be removed from a process, so its tests run in separate ones. A process gets it as
soon as it imports torch if its environment has `with_pretend_gpu()`.
"""

import os
from pathlib import Path


def with_pretend_gpu(gpus=1):
    folders = (Path(__file__).with_name("site"), Path(__file__).parents[2])
    path = os.pathsep.join([*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])])
    return {"PYTHONPATH": path, "PRETEND_GPUS": str(gpus)}
