"""A run's settings: how they are declared, their defaults, and the parts that they name."""

from dtcore.config.settings import Settings

__all__ = ["Settings"]
