"""Lazy results for Dask arrays: graphs whose tasks are calls of the kernel.

Where each chunk holds whole rows, the ordinary function runs on it. Most functions join the chunks
of a split row. The softmax family and the loss instead reduce each chunk to a few totals per row,
merge these in a tree, and finish the chunks in a second pass.

A function that is named after an entry of the kernel takes that entry's arguments. Dask itself is
never imported here: a caller who holds one of its arrays has imported it.
"""

from .activations import log_softmax, logsumexp, softmax
from .binary import binary_cross_entropy
from .functions import (
    entropy,
    kl_divergence,
    log_sigmoid,
    log_softmax_backward,
    sigmoid,
    softmax_and_logsumexp,
    softmax_backward,
)
from .linear import linear_cross_entropy
from .loss import cross_entropy
from .sampling import sample, sampling_mask, top_k
from .weighted import logsumexp_of_whole_rows, weighted_logsumexp
from .whole_rows import on_whole_rows

__all__ = [
    "binary_cross_entropy",
    "cross_entropy",
    "entropy",
    "kl_divergence",
    "linear_cross_entropy",
    "log_sigmoid",
    "log_softmax",
    "log_softmax_backward",
    "logsumexp",
    "logsumexp_of_whole_rows",
    "on_whole_rows",
    "sample",
    "sampling_mask",
    "sigmoid",
    "softmax",
    "softmax_and_logsumexp",
    "softmax_backward",
    "top_k",
    "weighted_logsumexp",
]
