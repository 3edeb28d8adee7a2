"""The Deep Thinking net (Bansal et al. 2022) and its feed-forward baseline."""

from collections.abc import Iterator

from dtcore.config import Mistake, Settings
from dtcore.models.base import Model


class DeepThinkingModel(Model):
    def mistakes(self, settings: Settings) -> Iterator[Mistake]:
        if settings.group_norm and settings.width % 4:
            yield "width", f"is {settings.width}. With group_norm, use a multiple of 4."


class FeedForwardModel(DeepThinkingModel):
    ignores = ("lr_throttle",)
    iterates = False
