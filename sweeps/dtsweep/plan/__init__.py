"""Check a spec, and work out what it would run and for how long. Start with `make_plan.py`."""
