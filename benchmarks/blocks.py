"""The tables and single figures that report.py fills into the README and the docs."""

import re
from collections.abc import Callable
from statistics import geometric_mean

from . import tables
from .cells import Shape, function_of
from .cliffs import LIMITS
from .results import FIXED_SIZE, OURS, PACKAGES, Results, Row, Rows, cost, ratio
from .tables import TIMES, duration, factor, grouped, markdown, mean_and_range, ratios

# The README's calls in float32: the words for each, and its fields in the results.
TIMED_CALLS = {
    "`softmax` of 10 values": ("softmax", "10"),
    "`softmax` of 256 rows of 1,000": ("softmax", "256x1000"),
    "`softmax` of 100,000 rows of 10": ("softmax", "100000x10"),
    "`cross_entropy_and_grad` of 256 rows of 1,000": ("cross_entropy_and_grad", "256x1000"),
    "`sample` from 50,257 words with `top_p=0.9`": (
        "sc.sample(x, temperature=0.8, top_p=0.9, rng=rng)",
        "50257:language-model",
    ),
}
# The errors that are shown beside the peers'. They include inputs on which the peers do well.
CHECKED_CALLS = {
    "`softmax` of 256 rows of 1,000": ("softmax", "256x1000"),
    "`softmax` of one row of 10,000,000": ("softmax", "10000000"),
    "`log_softmax` of 256 rows of 1,000": ("log_softmax", "256x1000"),
    "`log_softmax` of 100,000 rows of 3": ("log_softmax", "100000x3"),
    "`cross_entropy_and_grad` of 100,000 rows of 3": ("cross_entropy_and_grad", "100000x3"),
    "`sigmoid` of 256,000 values": ("sigmoid", "256000"),
}
WITH_PEERS = ("table", "avx2", "neighbours", "cold", "lengths", "breadth", "bias", "sampling")
VARIANT_WORDS = {
    "F": "Fortran order",
    "sliced": "a slice of longer rows",
    "reversed": "reversed rows",
    "language-model": "a language model's logits",
    "causal": "a causal mask of -inf",
    "mixture": "a mixture's log-likelihoods",
}


def _call(row: Row) -> str:
    return str(row.get("call") or row["function"])


def _code(call: str) -> str:
    return f"`{call.replace('sc.', '').replace(', rng=rng', '')}`"


def _shape_in_words(text: str) -> str:
    if "+" in text:
        return ", with a bias of ".join(map(_shape_in_words, text.split("+")))
    shape = Shape.parse(text)
    words = [f" {TIMES} ".join(f"{length:,}" for length in shape.lengths)]
    words += [f"axis {shape.axis}"] if shape.axis != -1 else []
    words += [VARIANT_WORDS[shape.variant]] if shape.variant else []
    return ", ".join(words)


def _on_threads(rows: Rows, threads: int = 1) -> Rows:
    return [row for row in rows if row.get("threads", 1) == threads]


def _chosen(measured: Results, calls: dict[str, tuple[str, str]]) -> list[tuple[str, Row]]:
    return [
        (words, row)
        for words, (call, shape) in calls.items()
        for row in _on_threads(measured["table"] + measured["sampling"])
        if (_call(row), row["shape"], row["dtype"]) == (call, shape, "float32")
    ]


def _contested(measured: Results) -> Rows:
    rows = [row | {"section": name} for name in WITH_PEERS for row in measured[name]]
    return [row for row in rows if ratio(row)[1] != "none"]


def _lost(measured: Results) -> Rows:
    return sorted((row for row in _contested(measured) if ratio(row)[0] < 1), key=ratio)


def times(measured: Results) -> str:
    def beside_ours(row: Row, peer: str) -> str:
        seconds = row["seconds"]
        return f"{duration(seconds[peer])} ({factor(seconds[peer] / seconds[OURS])}{TIMES})"

    return markdown(
        {
            "float32, one thread": words,
            OURS: duration(row["seconds"][OURS]),
            "Plain NumPy": beside_ours(row, "NumPy"),
            "The fastest other library": f"{ratio(row)[1]}, {beside_ours(row, ratio(row)[1])}",
        }
        for words, row in _chosen(measured, TIMED_CALLS)
    )


def errors(measured: Results) -> str:
    return markdown(
        {"Call": words}
        | {
            name: tables.ulp(row["ulp"][name]) if name in row["ulp"] else ""
            for name in (OURS, *PACKAGES)
        }
        for words, row in _chosen(measured, CHECKED_CALLS)
    )


def means(measured: Results) -> str:
    columns = {
        "One thread": _on_threads(measured["table"]),
        "Two threads": _on_threads(measured["table"], 2),
        "AVX2, beside NumPy and PyTorch": measured["avx2"],
    }
    groups = {words: [group] for group, words in tables.GROUP_WORDS.items()}
    groups["All"] = list(tables.GROUP_WORDS)

    def within(rows: Rows, names: list[str]) -> Rows:
        return [row for row in rows if row["group"] in names]

    return markdown(
        {"Arrays": words} | {title: ratios(within(rows, names)) for title, rows in columns.items()}
        for words, names in groups.items()
    )


def lost_cells(measured: Results) -> str:
    def conditions(row: Row) -> str:
        words = [row["dtype"]]
        words += [_shape_in_words(row["shape"])] if row["shape"] != FIXED_SIZE else []
        words += ["two threads"] if row.get("threads") == 2 else []
        words += {"avx2": ["AVX2"], "cold": ["not in cache"]}.get(row["section"], [])
        return ", ".join(words)

    return markdown(
        {
            "Call": _code(_call(row)),
            "Input": conditions(row),
            "Faster library": ratio(row)[1],
            "Ratio": tables.marked_ratio(row),
        }
        for row in _lost(measured)
    )


def neighbours(measured: Results) -> str:
    return markdown(
        {"Arrays": group.capitalize(), "Ratio": ratios(rows)}
        for (group,), rows in grouped(measured["neighbours"], "group").items()
    )


def breadth(measured: Results) -> str:
    return markdown(
        {"Shape": _shape_in_words(shape), "Ratio": ratios(rows)}
        for (shape,), rows in grouped(measured["breadth"], "shape").items()
        if shape != FIXED_SIZE
    )


def sampling(measured: Results) -> str:
    rows = [row | {"function": function_of(row["call"])} for row in measured["sampling"]]
    return markdown(
        {"Function": f"`{function}`", "Ratio": ratios(members)}
        for (function,), members in grouped(rows, "function").items()
    )


def cliffs(measured: Results) -> str:
    """The functions that exceed a limit."""
    changes = {"data": "Other data", "length": "One more entry", "k": "`k` larger by one"}
    table = markdown(
        {
            "Function": f"`{function_of(row['call'])}`",
            "Instruction set": tables.isa_name(row["isa"]),
            "Change": changes[row["sweep"]],
            "Factor": factor(row["factor"]),
        }
        for row in measured["cliffs"]
        if row["factor"] > LIMITS[row["sweep"]]
    )
    return table or "None."


def worst_errors(measured: Results) -> str:
    """The worst errors on any instruction set. Options that leave a bound as it is share a row."""
    found = [
        row | {"result": re.sub(r", bias$|(?<=gradient),.*", "", row["result"])}
        for row in measured["worst errors"]["errors"]
        if row["bound"]  # The rest check that a result never falls.
    ]
    groups = grouped(found, "result", "dtype").values()
    worst = [max(rows, key=lambda row: row["error"]) for rows in groups]
    return tables.worst_errors([row | {"isa": ""} for row in worst])


def _versions(measured: Results) -> str:
    return ", ".join(f"{name} {number}" for name, number in measured["machine"]["versions"].items())


TABLES: dict[str, Callable[[Results], str]] = {
    "times": times,
    "errors": errors,
    "means": means,
    "lost-cells": lost_cells,
    "programs": lambda measured: tables.programs(measured["programs"]),
    "neighbours": neighbours,
    "breadth": breadth,
    "sampling": sampling,
    "cliffs": cliffs,
    "worst-errors": worst_errors,
}
# These stand within a sentence.
FIGURES: dict[str, Callable[[Results], str]] = {
    "cpu": lambda measured: tables.machine_name(measured["machine"]),
    "versions": _versions,
    "mean": lambda measured: factor(
        geometric_mean(ratio(row)[0] for row in _on_threads(measured["table"]))
    ),
    "table-count": lambda measured: str(len(_on_threads(measured["table"]))),
    "cell-count": lambda measured: f"{len(_contested(measured)):,}",
    "lost-count": lambda measured: str(len(_lost(measured))),
    "cold-ratio": lambda measured: ratios(measured["cold"]),
    "bias-ratio": lambda measured: ratios(measured["bias"]),
    "bias-gain": lambda measured: mean_and_range(1 / cost(row) for row in measured["bias"]),
    "data-cost": lambda measured: mean_and_range(map(cost, measured["data"])),
    "search-cpu": lambda measured: measured["worst errors"]["machine"]["cpu"],
    "search-rounds": lambda measured: str(measured["worst errors"]["machine"]["rounds"]),
}
