"""Speed and scale, measured. Run each as `python -m benchmarks.NAME` on an idle machine."""
