"""A method decides how a net is unrolled, what its loss is, and how it answers in a test."""

from dtcore.methods.act import ACT
from dtcore.methods.base import Answer, Batch, Loss, Method
from dtcore.methods.ponder import PonderNet
from dtcore.methods.progressive import Progressive
from dtcore.methods.token_by_token import TokenByToken
from dtcore.methods.unrolled import Unrolled

__all__ = [
    "ACT",
    "Answer",
    "Batch",
    "Loss",
    "Method",
    "PonderNet",
    "Progressive",
    "TokenByToken",
    "Unrolled",
]
