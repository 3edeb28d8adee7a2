"""The nets, one kind in each file. Read `base.py`, and then `deep_thinking.py`."""

from dtcore.networks.base import Network
from dtcore.networks.conv import Conv
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.networks.transformer import Transformer

__all__ = ["Conv", "DeepThinking", "Network", "Transformer"]
