"""`make gpu`, as far as it can be tested with no GPU."""

import torch

from benchmarks import gpu_check, gpu_speed


def test_a_part_that_fails_or_hangs_is_reported_beside_the_others(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "T4")
    parts = [("hangs", ["timeit", "-n1", "import time; time.sleep(999)"], 0.5)]
    parts += [("fails", ["no_such_module"], 60), ("works", ["platform"], 60)]
    text = gpu_check.as_markdown([gpu_check.run_part(*part) for part in parts], [])
    for words in ("| hangs | ran out of time |", "| fails | failed |", "| works | passed |"):
        assert words in text
    assert "No module named no_such_module" in text


def test_every_way_is_timed_though_one_fails(monkeypatch, capsys):
    monkeypatch.setattr(gpu_speed, "UNTIMED", 1)
    monkeypatch.setattr(gpu_speed, "ROUNDS", 1)
    monkeypatch.setattr(torch, "compile", None)
    for name, case in gpu_speed.CASES.items():
        settings = case(width=8, max_iters=2, batch_size=2, train_data=5)
        assert not gpu_speed.time_every_way(name, settings, torch.device("cpu"))
        rows = capsys.readouterr().out.splitlines()
        failed = [row.split(" | ")[1] for row in rows if "failed" in row]
        assert (len(rows), failed) == (9, ["Plain, compiled", "With `compile: true`"])
