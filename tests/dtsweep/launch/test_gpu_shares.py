import pytest

from dtsweep.launch.gpu_shares import even_shares, next_share


@pytest.mark.parametrize(
    ("trials", "gpus", "shares"),
    [
        (2, 4, [1, 1]),
        (4, 3, [1, 1, 0.5, 0.5]),
        (5, 2, [0.5, 0.5, 0.3333, 0.3333, 0.3333]),
        (2, 0, [0.25, 0.25]),
    ],
)
def test_the_shares_fill_every_gpu_and_one_that_is_given_back_is_used_again(trials, gpus, shares):
    even, taken = even_shares(trials, gpus), []
    for _ in range(trials):
        taken.append(next_share(0.25, even, taken))
    assert taken == shares
    assert next_share(0.25, even, taken[1:]) == shares[0]
    assert next_share(0, even, []) == 0
