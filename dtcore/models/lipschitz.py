"""The net in the style of DT-L, which has the papers' layers with batch norm around them."""

from dtcore.config import Settings
from dtcore.models.base import Layer, Model


class LipschitzModel(Model):
    ignores = ("group_norm",)

    def layers(self, settings: Settings) -> dict[str, Layer]:
        layers = super().layers(settings)  # The state is convolved even without recall.
        return layers | {"recall_state": layers["block"]._replace(repeats=1)}
