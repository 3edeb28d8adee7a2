"""The Deep Thinking net (Bansal et al. 2022) and its feed-forward baseline."""

from collections.abc import Iterator

from dtcore.config import Mistake, Settings
from dtcore.models.base import Model


class DeepThinkingModel(Model):
    def mistakes(self, settings: Settings) -> Iterator[Mistake]:
        if settings.group_norm and settings.width % 4:
            yield "width", f"is {settings.width}. With group_norm, use a multiple of 4."

    def refuse_size(self, size: int, settings: Settings) -> str | None:
        if settings.group_norm and settings.width * self.positions(settings, size) == 4:
            return "a single patch leaves group_norm one number in a group. Use a larger width."
        return super().refuse_size(size, settings)


class FeedForwardModel(DeepThinkingModel):
    ignores = ("lr_throttle",)
    iterates = False
