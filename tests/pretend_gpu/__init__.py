"""A pretend CUDA card, on which the GPU code runs on any machine.

It shows which path is taken, what is on which device, what waits for the card, and what follows an
error. It computes on the CPU, so it says nothing of speed, or of cuDNN's own numbers.

Once it is in a process it stays, so its tests have processes of their own. A process gets it as
soon as it imports torch if its environment has `with_card()`.
"""

import os
from pathlib import Path


def with_card(cards=1):
    folders = (Path(__file__).with_name("site"), Path(__file__).parents[2])
    path = os.pathsep.join([*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])])
    return {"PYTHONPATH": path, "PRETEND_CARDS": str(cards)}
