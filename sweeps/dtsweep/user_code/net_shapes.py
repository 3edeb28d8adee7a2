"""Building a run's net for its shapes, once for all runs that share it.

Built-in nets are built without memory. A user's net is really built, and what it reads is recorded.
"""

from functools import lru_cache

from dtcore.build import build_for_shapes
from dtcore.config import Settings
from dtcore.config.settings import COMMON
from dtcore.networks import Network
from dtsweep.user_code.recording.dependencies import Recorder


def net_for_shapes(settings: Settings) -> Network:
    return (_user_net if settings.code else _built_in_net)(without_training_settings(settings))


def without_training_settings(settings: Settings) -> Settings:
    """Reset the settings that affect only training, so that a grid over them builds one net."""
    only_training = (s for s in COMMON.values() if s.about.affects == ("training",))
    return settings.changed(**{setting.name: setting.default for setting in only_training})


_built_in_net = lru_cache(maxsize=256)(build_for_shapes)


@lru_cache(maxsize=2)  # Only a user's net takes memory.
def _user_net(settings: Settings) -> Network:
    with Recorder(settings.classes, dict(settings.own).values()).recording():
        return build_for_shapes(settings)  # A cache that it writes must not later seem an input.
