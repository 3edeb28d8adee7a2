"""The token tasks, against products and sums that are worked out another way."""

import numpy as np
import pytest
import torch
from sympy.combinatorics import AlternatingGroup, SymmetricGroup

from dtcore.data import generate

GROUPS = {"s3": SymmetricGroup(3), "a5": AlternatingGroup(5), "s5": SymmetricGroup(5)}


@pytest.mark.parametrize("group", GROUPS)
def test_running_products_are_sympys(group):
    elements = sorted(GROUPS[group].elements, key=lambda element: element.array_form)
    examples = generate("group_products", 30, 60, group=group)
    inputs, targets = examples.encode()
    assert set(inputs[:, 1:].ravel()) == set(range(len(elements)))
    assert set(inputs[:, 0]) == {len(elements)}
    for tokens, products in zip(inputs[:, 1:], targets[:, 1:], strict=True):
        so_far = elements[0]
        for token, product in zip(tokens, products, strict=True):
            so_far = so_far * elements[token]
            assert elements[product] == so_far
    assert examples.problem.scored(torch.from_numpy(inputs))[0].tolist() == [False] + [True] * 30


@pytest.mark.parametrize("size", [1, 7, 70])
@pytest.mark.parametrize(
    ("problem", "solve"),
    [
        ("token_parity", lambda text: str(text.count("1") % 2)),
        ("token_copy", lambda text: text),
        (
            "token_addition",
            lambda text: format(sum(int(n, 2) for n in text.split("+")), f"0{len(text) // 2 + 1}b"),
        ),
    ],
)
def test_the_answer_starts_at_the_equals_sign_and_is_pythons(problem, solve, size):
    examples = generate(problem, size, 40)
    inputs, targets = examples.encode()
    scored = examples.problem.scored(torch.from_numpy(inputs)).numpy()
    symbols = np.array([*"01.=+"])
    for tokens, answer, counted in zip(inputs, targets, scored, strict=True):
        question, _, padding = "".join(symbols[tokens]).partition("=")
        assert {len(operand) for operand in question.split("+")} == {size}
        assert set(padding) == {"."}
        assert "".join(symbols[answer[counted]]) == solve(question) + "."
        assert counted.argmax() == len(question)
        assert not answer[~counted].any()
    assert 0.3 < examples.rows.mean() < 0.7
