"""All that `dtsweep plan` does. Start with `make_plan.py`."""
