"""The logs, as TensorBoard's own reader and W&B's offline files have them."""

import json
import struct
import sys
import threading

import pytest
import wandb
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from wandb.proto.wandb_internal_pb2 import Record

from tests.dtsweep.launch.logs.wandb_server import WandBServer


def run_with_an_interruption(project, spec):
    """Seed 0 is reused, and seed 1 is interrupted after two epochs."""
    project.run("tiny.yaml")
    project.halt = lambda job, event: project.epochs_trained == 2
    project.run(spec)
    project.halt = lambda job, event: False
    for _ in range(2):
        ran = project.run(spec)
        assert (ran.status, "Warning" in ran.err) == (0, False), ran.err
    return project.table("history"), project.table("curves")


def test_tensorboard_has_every_epoch_once_with_the_settings_and_the_curves(project):
    history, curves = run_with_an_interruption(
        project, project.tiny("seeds: 2\nlog: [tensorboard]")
    )
    folders = sorted(project.root.glob("results/sweeps/spec/tensorboard/[!.]*"))
    assert len(folders) == 2
    for seed, folder in enumerate(folders):
        events, run_id = EventAccumulator(str(folder)).Reload(), folder.name[-16:]
        expected = {tag: history[history.run_id == run_id][tag] for tag in ("loss", "val_accuracy")}
        expected["accuracy/4 bits"] = curves[curves.run_id == run_id].accuracy
        for tag, values in expected.items():
            assert [scalar.value for scalar in events.Scalars(tag)] == pytest.approx(list(values))
        assert [scalar.step for scalar in events.Scalars("loss")] == [0, 1, 2]
        started = events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
        settings = parse_session_start_info_plugin_data(started).hparams
        assert (settings["seed"].number_value, settings["model"].string_value) == (seed, "dt")
        assert (settings["clip"].string_value, settings["ema"].string_value) == ("1", "null")


def records(file):
    """W&B's file is a header, and then records that each follow a checksum, a length and a kind."""
    content, at = file.read_bytes(), 7
    while at < len(content):
        _, length, _ = struct.unpack_from("<IHB", content, at)
        yield Record.FromString(content[at + 7 : (at := at + 7 + length)])


def test_wandb_offline_has_each_run_whole_in_one_file_with_its_axes(project, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    monkeypatch.setenv("HOME", str(project.root))
    try:
        history, curves = run_with_an_interruption(project, project.tiny("seeds: 2\nlog: wandb"))
    finally:
        wandb.teardown()
    logged, seeds, axes = {}, {}, {}
    assert len([*project.root.glob("results/sweeps/spec/wandb/offline-*")]) == 2
    for file in sorted(project.root.glob("results/sweeps/spec/wandb/offline-*/*.wandb")):
        for record in records(file):
            axes[record.metric.name] = record.metric.step_metric
            for setting in record.run.config.update:
                if setting.key == "seed":
                    seeds[file.name] = setting.value_json
            for item in record.history.item:
                key = file.name, item.key or item.nested_key[0]
                logged.setdefault(key, []).append(json.loads(item.value_json))
    assert (axes["loss"], axes["accuracy/4 bits"]) == ("epoch", "iteration")
    assert sorted(seeds.values()) == ["0", "1"]
    for name in seeds:
        run_id = name.split("-")[1]
        assert logged[name, "loss"] == pytest.approx(list(history[history.run_id == run_id].loss))
        assert logged[name, "accuracy/4 bits"] == list(curves[curves.run_id == run_id].accuracy)


def test_wandb_gets_every_run_after_being_disabled_in_a_new_project_and_after_a_deletion(
    project, monkeypatch
):
    def run(**variables):
        with monkeypatch.context() as patch:
            for name, value in (account | variables).items():
                patch.setenv(f"WANDB_{name}", value)
            try:
                ran = project.run(project.tiny("seeds: 2\nlog: wandb"))
            finally:
                wandb.teardown()
        assert (ran.status, "has stopped" in ran.err) == (0, False), ran.err

    monkeypatch.setenv("HOME", str(project.root))
    with WandBServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        account = {"BASE_URL": f"http://127.0.0.1:{server.server_port}", "API_KEY": "0" * 40}
        account |= {"ERROR_REPORTING": "false", "INIT_TIMEOUT": "3"}
        run(MODE="disabled")
        run()
        first, second = (wandb_id for _, wandb_id in server.epochs)
        server.deleted.add(first)
        run(PROJECT="other")
        server.shutdown()
    places = [("dtsweep", first), ("dtsweep", second), ("other", f"{first}-2"), ("other", second)]
    assert server.epochs == dict.fromkeys(places, [0, 1, 2])  # noqa: RUF024


def test_a_logger_that_fails_warns_and_catches_up_later(project, monkeypatch):
    (obstacle := project.root / "results/sweeps/tiny/tensorboard").parent.mkdir(parents=True)
    obstacle.touch()
    monkeypatch.setitem(sys.modules, "wandb", None)
    monkeypatch.delitem(sys.modules, "dtsweep.launch.logs.to_wandb", raising=False)
    ran = project.run("tiny.yaml", "--log", "tensorboard", "--log", "wandb")
    assert (ran.status, project.epochs_trained) == (0, 3)
    assert "Logging to tensorboard has stopped" in ran.err
    assert "pip install wandb" in ran.err

    obstacle.unlink()
    project.run("tiny.yaml", "--log", "tensorboard")
    (folder,) = obstacle.glob("[!.]*")
    assert len(EventAccumulator(str(folder)).Reload().Scalars("loss")) == 3
