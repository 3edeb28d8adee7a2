"""The net in the style of DT-L, which has the papers' layers with batch norm around them."""

from collections.abc import Iterator

from dtcore.config import Mistake, Settings
from dtcore.models.base import Layer, Model


class LipschitzModel(Model):
    ignores = ("group_norm",)

    def layers(self, settings: Settings) -> dict[str, Layer]:
        layers = super().layers(settings)  # The state is convolved even without recall.
        return layers | {"recall_state": layers["block"]._replace(repeats=1)}

    def parameters(self, settings: Settings, weight_sets: int) -> int:
        outputs = {name: layer.outputs for name, layer in self.layers(settings).items()}
        norms = 2 * (outputs["projection"] + outputs["head_1"] + outputs["head_2"])
        biases = outputs.get("recall_input", 0) + outputs["logits"]
        gates = settings.blocks * weight_sets * settings.width
        return super().parameters(settings, weight_sets) + norms + biases + gates

    def mistakes(self, settings: Settings) -> Iterator[Mistake]:
        if settings.batch_size * self.positions(settings, settings.train_data) == 1:
            cause = "is 1, which with a single patch leaves batch norm nothing to average."
            yield "batch_size", f"{cause} Use 2 or more."
