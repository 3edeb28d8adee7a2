"""A user's folder, for tests. The real dispatcher runs its jobs in this process, without Ray."""

import io
import itertools
import json
import logging
import random
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from dtcore.data import generate
from dtsweep.cli.app import main
from dtsweep.launch.driver import Launch
from dtsweep.launch.machine import Worker
from dtsweep.launch.worker import work
from dtsweep.plan.make_plan import plan_for
from dtsweep.store.folders import Folders
from dtsweep.store.store import Store

TINY = """\
base:
  problem: prefix_sums
  train_data: 4
  train_examples: 50
  width: 4
  max_iters: 2
  batch_size: 20
  epochs: 3
  warmup_epochs: 0
  lr_milestones: []
  lr: 1e-2
evaluate: [{data: 4, iterations: 5, examples: 40, allow_overlap: true}]
"""
SEARCH = """
base: {epochs: 4}
seeds: 2
search:
  space:
    lr_factor: {choice: [0.1, 0.5], when: {scheduler: step}}
    scheduler: {choice: [step, cosine]}
    lr: {log_uniform: [1e-3, 1e-1]}
    max_iters: {int: [1, 3]}
  samples: 8
  reduction: 2
  objective: {data: 5, iterations: 4, examples: 30}
"""
HEADER = "PuzzleId,FEN,Moves,Rating,RatingDeviation,Popularity,NbPlays,Themes,GameUrl"


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def puzzle_lines(count):
    """Positions and legal moves from random games, in Lichess's layout."""
    import chess  # The GPU's tests do without it.

    draws, board, lines = random.Random(0), chess.Board(), []
    while len(lines) < count:
        fen, moves = board.fen(), []
        while len(moves) < 2 and not board.is_game_over():
            board.push(draws.choice(list(board.legal_moves)))
            moves.append(board.peek().uci())
        if len(moves) < 2:
            board.reset()
            continue
        board.pop()
        rating = draws.randrange(600, 2600, 50)
        lines.append(f"p{len(lines)},{fen},{' '.join(moves)},{rating},75,90,10,short fork,game")
    return lines


def running_maximum(count, length, seed):
    """Arrays of a task with three classes, whose first position is not scored."""
    draws = np.random.default_rng(seed)
    values = draws.integers(0, 3, (count, length))
    inputs = np.stack([values, draws.integers(0, 256, values.shape) / 256], axis=1)
    scored = np.broadcast_to(np.arange(length) > 0, values.shape)
    return {"inputs": inputs, "targets": np.maximum.accumulate(values, axis=1), "scored": scored}


def sudoku_lines(count, blanks, seed=0):
    """Lines of `puzzle,solution`, all made from one solved board. `blanks` may be a range."""
    draws, cells = np.random.default_rng(seed), np.arange(9)
    board, lines = (3 * cells[:, None] + cells[:, None] // 3 + cells).ravel() % 9, []
    for blank_count in np.repeat(blanks, count):
        solution = 1 + draws.permutation(9)[board]
        puzzle = solution * (draws.permutation(81) >= blank_count)
        lines.append(",".join("".join(map(str, grid)) for grid in (puzzle, solution)))
    return lines


def maze_lines(mazes):
    """Lines of Maze-Hard's CSV, without the header."""
    answers = ("".join("# oSG"[kind] for kind in maze.ravel()) for maze in mazes)
    return [f"mine,{answer.replace('o', ' ')},{answer},9" for answer in answers]


class Project:
    def __init__(self, root, capsys):
        self.root, self.capsys = root, capsys
        self.write(TINY, "tiny")
        self.events = []
        self.halt = lambda job, event: False
        """When this is true, the launch stops on the spot, as if it were killed."""

    @property
    def store(self):
        return Store(self.root / "results")

    def write(self, text, name="spec"):
        (self.root / f"{name}.yaml").write_text(text, encoding="utf-8")
        return f"{name}.yaml"

    def tiny(self, text="", name="spec"):
        return self.write(f"extends: tiny.yaml\n{text}", name)

    @property
    def folders(self):
        return Folders(*(self.root / name for name in Folders.__match_args__))

    def plan(self, spec, *sets):
        return plan_for(spec, sets, None, (), self.folders)

    def cli(self, *arguments):
        self.capsys.readouterr()
        logging.getLogger("dtsweep").handlers.clear()
        with (
            mock.patch.object(sys, "argv", ["dtsweep", *arguments]),
            pytest.raises(SystemExit) as end,
        ):
            main()
        return Ran(end.value.code, *self.capsys.readouterr())

    def run(self, *arguments, figures=False):
        """`dtsweep run`, with the jobs done here one after another."""
        self.events.clear()

        def one_worker(dispatcher, setup, stop):
            for trial_id in map(str, itertools.count()):
                if stop or not (job := dispatcher.start(trial_id)):
                    return
                steps = work(job, Worker(setup, "here", threads=1))
                while trial_id in dispatcher.running and not stop:
                    event = steps.send(dispatcher.answers.pop(trial_id, None))
                    dispatcher.handle_event(trial_id, event)
                    if event.kind not in ("asking", "keeping"):
                        self.events.append(event)
                        if self.halt(job, event):
                            sys.exit(137)

        workers = SimpleNamespace(slots=lambda: 1, share=lambda rows: lambda: rows, run=one_worker)
        with ExitStack() as patches:
            patches.enter_context(mock.patch.object(Launch, "_workers", workers))
            patches.enter_context(mock.patch("signal.signal"))
            # This saves a checkpoint at every epoch.
            patches.enter_context(mock.patch("dtcore.checkpoint.format.SAVING_SHARE", 1))
            if not figures:  # Drawing takes longer than the runs do.
                patches.enter_context(
                    mock.patch("dtsweep.report.files.render", return_value={"svg": b"", "pdf": b""})
                )
            return self.cli("run", *arguments)

    @property
    def epochs_trained(self):
        """How many epochs the last `run` trained."""
        return sum(event.kind == "epoch" for event in self.events)

    def json(self, *arguments):
        ran = self.cli(*arguments, "--json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    def table(self, name, sweep="spec", *arguments):
        ran = self.cli("export", sweep, "--table", name, *arguments)
        assert ran.status == 0, ran.err
        return pd.read_csv(io.StringIO(ran.out))

    def report(self, sweep="spec"):
        return (self.root / "reports" / f"{sweep}.html").read_text(encoding="utf-8")

    def import_arrays(self, name="mine", **parts):
        """`parts` are arrays by file, as `train_4`, in place of or beside the usual ones."""
        usual = {"train_4": (100, 4, 0), "test_4": (20, 4, 1), "test_6": (30, 6, 2)}
        (folder := self.root / f"{name}_files").mkdir(exist_ok=True)
        for part, arrays in (
            {n: running_maximum(*how) for n, how in usual.items()} | parts
        ).items():
            np.savez(folder / part.replace("_", "-"), **arrays)
        return self.cli("data", "import", folder.name, "--name", name)

    def import_puzzles(self, count=120, name="lichess"):
        (self.root / "puzzles.csv").write_text("\n".join([HEADER, *puzzle_lines(count)]))
        assert self.cli("data", "import", "puzzles.csv", "--name", name).status == 0

    def import_sudoku(self, name, lines):
        (self.root / f"{name}.csv").write_text("\n".join(lines))
        ran = self.cli("data", "import", f"{name}.csv", "--name", name)
        assert ran.status == 0, ran.err
        return ran

    def import_maze_hard(self, size):
        for split in ("train", "test"):
            lines = maze_lines(generate("grid_mazes", size, 12, split).rows)
            (self.root / f"{split}.csv").write_text("\n".join(lines))
            assert self.cli("data", "import", f"{split}.csv", "--name=maze_hard").status == 0

    def import_easy_and_hard_sudoku(self):
        self.import_sudoku("sudoku_easy", sudoku_lines(10, range(41, 46)))
        self.import_sudoku("sudoku_hard", sudoku_lines(4, range(47, 65)))
