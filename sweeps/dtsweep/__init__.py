"""Plan, run, store and report sweeps over networks that think longer on harder problems."""

__version__ = "0.3.0"
