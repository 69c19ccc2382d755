"""Lazy results for Dask arrays: graphs whose tasks are calls of the kernel.

Where each chunk holds whole rows, the ordinary function runs on it. Most functions join the chunks
of a split row. The softmax family and the loss instead reduce each chunk to a few totals per row,
merge these in a tree, and finish the chunks in a second pass.

Dask itself is never imported here: a caller who holds one of its arrays has imported it.
"""

from .activations import log_softmax, logsumexp, softmax
from .functions import (
    entropy,
    kl_divergence,
    log_sigmoid,
    log_softmax_backward,
    sigmoid,
    softmax_and_logsumexp,
    softmax_backward,
    top_k,
)
from .loss import cross_entropy
from .weighted import weighted_logsumexp

__all__ = [
    "cross_entropy",
    "entropy",
    "kl_divergence",
    "log_sigmoid",
    "log_softmax",
    "log_softmax_backward",
    "logsumexp",
    "sigmoid",
    "softmax",
    "softmax_and_logsumexp",
    "softmax_backward",
    "top_k",
    "weighted_logsumexp",
]
