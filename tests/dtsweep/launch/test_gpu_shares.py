import pytest

from dtsweep.launch.gpu_shares import filling_shares, next_share


@pytest.mark.parametrize(
    ("trials", "cards", "shares"),
    [
        (2, 4, [1, 1]),
        (4, 3, [1, 1, 0.5, 0.5]),
        (5, 2, [0.5, 0.5, 0.3333, 0.3333, 0.3333]),
        (2, 0, [0.25, 0.25]),
    ],
)
def test_the_shares_fill_every_card_and_one_that_is_given_back_is_used_again(trials, cards, shares):
    filling, taken = filling_shares(trials, cards), []
    for _ in range(trials):
        taken.append(next_share(0.25, filling, taken))
    assert taken == shares
    assert next_share(0.25, filling, taken[1:]) == shares[0]
    assert next_share(0, filling, []) == 0
