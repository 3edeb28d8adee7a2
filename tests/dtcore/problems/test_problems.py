import itertools

import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components, shortest_path

from dtcore.data import Selection, generate, splits_for
from dtcore.problems import settings_for


def test_sums_targets_are_the_running_parity():
    inputs, targets = generate("prefix_sums", 70, 200).encode()
    assert inputs.shape == (200, 1, 70)
    assert set(inputs.ravel()) == {-0.5, 0.5}
    assert abs(inputs.mean(axis=0)).max() < 0.15
    for string, target in zip(inputs[:, 0], targets, strict=True):
        assert list(target) == [sum(string[: i + 1] > 0) % 2 for i in range(70)]


@pytest.mark.parametrize("size", [3, 9, 21])
def test_a_maze_is_a_tree_and_its_target_is_the_one_path(size):
    inputs, targets = generate("mazes", size, 20).encode()
    assert inputs.shape == (20, 3, 2 * size + 6, 2 * size + 6)
    for image, target in zip(inputs, targets, strict=True):
        cells = image[:, 3:-3:2, 3:-3:2]
        redrawn = np.pad(cells.repeat(2, 1).repeat(2, 2), ((0, 0), (3, 3), (3, 3)))
        np.testing.assert_array_equal(image, redrawn)
        assert cells.any(axis=0)[::2, ::2].all()
        assert not cells[:, 1::2, 1::2].any()

        places = [tuple(place) for place in np.argwhere(cells.any(axis=0))]
        edges = [
            (i, j)
            for (i, a), (j, b) in itertools.combinations(enumerate(places), 2)
            if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1
        ]
        graph = coo_matrix(([1] * len(edges), np.transpose(edges)), (len(places),) * 2).tocsr()
        assert connected_components(graph, directed=False)[0] == 1
        assert len(edges) == len(places) - 1

        colours = [tuple(cells[:, y, x]) for y, x in places]
        assert colours.count((1, 1, 1)) == len(places) - 2
        ends = [colours.index((0, 1, 0)), colours.index((1, 0, 0))]
        from_start, from_end = shortest_path(graph, directed=False, indices=ends)
        path = np.zeros((size, size))
        for place, detour in zip(places, from_start + from_end, strict=True):
            path[place] = detour == from_start[ends[1]]
        np.testing.assert_array_equal(target, np.pad(path.repeat(2, 0).repeat(2, 1), 3))


@pytest.mark.parametrize(("size", "mean", "deviation"), [(9, 22.3, 11.1), (13, 40.3, 20.5)])
def test_maze_paths_are_as_long_as_upstreams(size, mean, deviation):
    lengths = generate("mazes", size, 4000).encode()[1].sum(axis=(1, 2)) / 4
    assert lengths.mean() == pytest.approx(mean, rel=0.03)
    assert lengths.std() == pytest.approx(deviation, rel=0.04)


def test_an_even_maze_is_refused():
    with pytest.raises(ValueError, match="odd"):
        generate("mazes", 10, 1)


@pytest.mark.parametrize(("problem", "size"), [("prefix_sums", 100), ("mazes", 15)])
def test_streams_are_separate_and_a_longer_one_starts_the_same(problem, size):
    streams = [generate(problem, size, 30, s) for s in ("train", "validation", "search", "test")]
    assert len({row.tobytes() for stream in streams for row in stream.rows}) == 120
    np.testing.assert_array_equal(generate(problem, size, 7).rows, streams[-1].rows[:7])


def test_a_stored_set_is_split_all_over_its_range_whatever_the_seed():
    stored = np.zeros((2000, 67), dtype=np.uint8)
    train, validation = splits_for(settings_for("chess", train_data=1000), stored)
    assert (len(train), len(validation)) == (800, 200)
    assert sorted([*train.indices, *validation.indices]) == list(range(1000))
    assert 430 < validation.indices.mean() < 570
    other = splits_for(settings_for("chess", train_data=1000, seed=9), stored)
    np.testing.assert_array_equal(other.validation.indices, validation.indices)


def test_a_subset_of_a_window_is_neither_its_head_nor_its_tail():
    selection = Selection(problem="chess", source="x", data=(1000, 2000), stream="test", count=100)
    indices = selection.examples(np.zeros((2000, 67), dtype=np.uint8)).indices
    assert 1000 <= indices.min() < 1100
    assert 1900 < indices.max() < 2000
