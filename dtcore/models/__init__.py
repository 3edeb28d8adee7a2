"""What is known of each kind of net without torch: its layers, its settings and its mistakes.

Ids, checks and estimates ask these descriptions. `networks/` builds each net from its layers.
"""

from dtcore.config import Settings
from dtcore.models.base import Model
from dtcore.models.deep_thinking import DeepThinkingModel, FeedForwardModel
from dtcore.models.lipschitz import LipschitzModel
from dtcore.models.recurrent import RecurrentModel
from dtcore.plugins.classes import is_plugin

MODELS: dict[str, Model] = {
    "dt": DeepThinkingModel("deep_thinking:DeepThinking"),
    "feedforward": FeedForwardModel("deep_thinking:FeedForward"),
    "dt_l": LipschitzModel("lipschitz:Lipschitz"),
    "rnn": RecurrentModel("recurrent:Recurrent", gates=1),
    "lstm": RecurrentModel("recurrent:LSTM", gates=4),
    "gru": RecurrentModel("recurrent:GRU", gates=3),
}


def model_of(settings: Settings) -> Model:
    """A user's net gets the general description, so its results open without its code."""
    if is_plugin(settings.model):
        return Model()
    if settings.model not in MODELS:
        raise ValueError(f"{settings.model!r} is not a model. Choose from {', '.join(MODELS)}.")
    return MODELS[settings.model]
