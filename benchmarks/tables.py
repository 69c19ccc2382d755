"""Rows of results as Markdown tables, padded so that they also read well in a terminal."""

from collections.abc import Callable, Iterable
from statistics import geometric_mean
from typing import Any

from .cells import Shape, function_of
from .results import (
    BASELINE,
    FIXED_SIZE,
    OURS,
    OURS_WITH_OUT,
    PACKAGES,
    Results,
    Row,
    Rows,
    cost,
    like_for_like,
    ratio,
    ratio_with_out,
)

# The project's goals for whole sections. Those for single calls are stored in their rows.
CLOSE_RATIO = 1.3
BREADTH_MEAN = 5
SAMPLING_MEAN = 4
REAL_DATA_COST = 1.2

TIMES = "\N{MULTIPLICATION SIGN}"


def markdown(records: Iterable[dict[str, Any]]) -> str:
    records = list(records)
    header = list(dict.fromkeys(name for record in records for name in record))
    body = [[str(record.get(name, "")) for name in header] for record in records]
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * width for width in widths], *body]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def grouped(rows: Rows, *fields: str) -> dict[tuple[Any, ...], Rows]:
    groups: dict[tuple[Any, ...], Rows] = {}
    for row in rows:
        groups.setdefault(tuple(row[field] for field in fields), []).append(row)
    return groups


def pivot(rows: Rows, down: Iterable[str], across: str, text: Callable[[Row], str]) -> str:
    return markdown(
        dict(zip(down, key, strict=True)) | {row[across]: text(row) for row in members}
        for key, members in grouped(rows, *down).items()
    )


def duration(seconds: float) -> str:
    units = (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3))
    unit, size = next((u for u in units if seconds < 999.5 * u[1]), ("s", 1.0))
    return f"{seconds / size:.3g} {unit}"


def ulp(error: float) -> str:
    text = f"{error:.1f}" if error < 10 else f"{error:.0f}" if error < 1e4 else f"{error:.1e}"
    return text.replace("e+0", "e").replace("e+", "e")


def factor(value: float) -> str:
    """A ratio, to no more digits than it repeats to. One below 1 never shows as 1."""
    if value < 2:
        return f"{min(value, 0.99) if value < 1 else value:.2f}"
    return f"{value:.1f}" if value < 9.95 else f"{value:.0f}"


def ns_per_element(row: Row, contender: str) -> float:
    return float(1e9 * row["seconds"][contender] / Shape.parse(row["shape"]).size)


def mean_ratio(rows: Rows) -> float:
    return geometric_mean(ratio(row)[0] for row in rows)


def mean_and_range(ratios: Iterable[float]) -> str:
    ratios = list(ratios)
    return f"{factor(geometric_mean(ratios))} ({factor(min(ratios))} to {factor(max(ratios))})"


def threads_label(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def isa_name(isa: str) -> str:
    return {"avx512": "AVX-512", "avx2": "AVX2", "neon": "NEON"}.get(isa, isa)


def machine_line(machine: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    return f"Measured on {machine['cpu']} with {isa_name(machine['instruction set'])}; {versions}."


def marked_ratio(row: Row) -> str:
    """In bold if the cell is lost. A large result has the ratio of `out=` too."""
    value = ratio(row)[0]
    text = f"**{factor(value)}**" if value < 1 else factor(value)
    if OURS_WITH_OUT in row["seconds"]:
        return f"{text}, out= {factor(ratio_with_out(row))}"
    return text


def describe(row: Row) -> str:
    """What a row of any section measured."""
    fields = ("program", "call", "function", "shape", "option", "dtype")
    words = [row[field] for field in fields if row.get(field)]
    return " ".join(words + ([threads_label(row["threads"])] if "threads" in row else []))


def progress_line(row: Row) -> str:
    """The ratio, then each contender's time and its worst error in ULP. * is the fastest peer."""
    if "error" in row:
        return f"{describe(row)}: {row['error']}"
    if "factor" in row:
        return f"{row['isa']} {describe(row)} {row['change']}: {factor(row['factor'])}"
    errors, (value, fastest) = row.get("ulp", {}), ratio(row)
    timings = "  ".join(
        f"{'*' * (name == fastest)}{name} {duration(seconds)}"
        + (f" ({ulp(errors[name])})" if name in errors else "")
        for name, seconds in row["seconds"].items()
    )
    return f"{describe(row):<62} {'' if fastest == 'none' else factor(value):>5}  {timings}"


def _by_threads(rows: Rows, measure: Callable[[Row], float]) -> dict[str, str]:
    return {
        threads_label(threads): mean_and_range(map(measure, cells))
        for (threads,), cells in grouped(rows, "threads").items()
    }


def mean_records(rows: Rows, field: str) -> list[dict[str, str]]:
    """Geometric means of the ratios, with their ranges."""
    groups = {**grouped(rows, field), ("all",): rows}
    records = [
        {field: name} | _by_threads(members, lambda row: ratio(row)[0])
        for (name,), members in groups.items()
    ]
    if any(OURS_WITH_OUT in row["seconds"] for row in rows):
        records.append({field: "all, like for like"} | _by_threads(rows, like_for_like))
    return records


def close_cells(rows: Rows) -> str:
    """The cells lost, and those won by less than the margin that the project aims for."""
    close = sorted((r for r in rows if min(ratio(r)[0], like_for_like(r)) < CLOSE_RATIO), key=ratio)
    lost = sum(ratio(row)[0] < 1 for row in close)
    count = f"Of {len(rows)} cells, {lost} lost and {len(close) - lost} won by under {CLOSE_RATIO}."
    listing = (
        {"cell": describe(row), "ratio": marked_ratio(row), "against": ratio(row)[1]}
        for row in close
    )
    return paragraphs(count, markdown(listing) if close else "")


def _ratios(rows: Rows) -> str:
    elementwise = [row for row in rows if row["group"] == "elementwise"]
    row_wise = [row for row in rows if row["group"] != "elementwise"]
    return "\n\n".join(
        f"{threads_label(threads)}:\n\n"
        + pivot(members, ("shape", "dtype"), "function", marked_ratio)
        for part in (row_wise, elementwise)
        for (threads,), members in grouped(part, "threads").items()
    )


def _errors_by_function(rows: Rows) -> str:
    def worst(members: Rows, name: str) -> str:
        found = [(row["ulp"][name], row["shape"]) for row in members if name in row["ulp"]]
        return f"{ulp(max(found)[0])} on {max(found)[1]}" if found else ""

    return markdown(
        {"worst error in ULP": f"{function} {dtype}"}
        | {name: worst(members, name) for name in (OURS, *PACKAGES)}
        for (function, dtype), members in grouped(rows, "function", "dtype").items()
    )


def summary(rows: Rows) -> str:
    means = [markdown(mean_records(rows, field)) for field in ("function", "group")]
    return paragraphs(_errors_by_function(rows), _ratios(rows), *means, close_cells(rows))


def lengths(rows: Rows) -> str:
    def text(row: Row) -> str:
        time = f"{ns_per_element(row, OURS):.2f}"
        return f"{time} ({marked_ratio(row)})" if "ulp" in row else time

    table = pivot(rows, ("shape", "dtype"), "function", text)
    return paragraphs("Nanoseconds per element, and the ratio in brackets.", table)


def data(rows: Rows) -> str:
    def text(row: Row) -> str:
        return f"**{cost(row):.2f}**" if cost(row) > REAL_DATA_COST else f"{cost(row):.2f}"

    return paragraphs(
        f"Time over that on plain data. In bold: above the goal of {REAL_DATA_COST}.",
        pivot(rows, ("shape", "option", "dtype"), "function", text),
    )


def overhead(rows: Rows) -> str:
    return " ".join(
        f"`softmax` of {row['shape']} {row['dtype']} values takes {duration(row['seconds'][OURS])},"
        f" {cost(row):.2f} times as long as `np.exp`."
        for row in rows
    )


def missed_goals(rows: Rows) -> list[str]:
    """A line for each goal that a single call misses."""
    slow = [
        f"- {describe(row)}: {factor(ratio(row)[0])} times the speed of {ratio(row)[1]}; "
        f"the goal is {row['least ratio']:g}"
        for row in sorted(rows, key=ratio)
        if ratio(row)[0] < row["least ratio"]
    ]
    limited = sorted((row for row in rows if "most cost" in row), key=cost, reverse=True)
    return slow + [
        f"- {describe(row)}: {cost(row):.2f} times the plain call's time; "
        f"the goal is {row['most cost']:g}"
        for row in limited
        if cost(row) > row["most cost"]
    ]


def _against_goals(rows: Rows, least_mean: float) -> str:
    mean = mean_and_range(ratio(row)[0] for row in rows)
    verdict = "met" if mean_ratio(rows) >= least_mean else "missed"
    missed = missed_goals(rows)
    return paragraphs(
        f"Geometric mean of {len(rows)} cells: {mean}. The goal of {least_mean} is {verdict}.",
        "Goals that single calls miss:" if missed else "Every call meets its goals.",
        "\n".join(missed),
    )


def breadth(rows: Rows) -> str:
    def text(row: Row) -> str:
        return marked_ratio(row) + (f" ({factor(cost(row))})" if BASELINE in row["seconds"] else "")

    parts = [[row for row in rows if (row["shape"] == FIXED_SIZE) == fixed] for fixed in (0, 1)]
    return paragraphs(
        "The ratio to the fastest peer, and in brackets our time over that of the function's plain "
        "float32 call.\nThe plain call itself is set against softmax, and split Dask rows against "
        "whole ones.",
        *(pivot(part, ("call", "dtype"), "shape", text) for part in parts if part),
        _against_goals(rows, BREADTH_MEAN),
    )


def sampling(rows: Rows) -> str:
    table = pivot(rows, ("call",), "shape", marked_ratio)
    return paragraphs(table, _against_goals(rows, SAMPLING_MEAN))


def programs(rows: Rows) -> str:
    return markdown(
        {"Program": row["program"]}
        | {name: duration(seconds) for name, seconds in row["seconds"].items()}
        | {"Ratio": marked_ratio(row)}
        for row in rows
    )


def cliffs(rows: Rows) -> str:
    """Each function's worst cell in each sweep, on any instruction set."""
    named = [row | {"function": function_of(row["call"])} for row in rows]
    return markdown(
        {"sweep": sweep, "factor": factor(worst["factor"])}
        | {field: worst[field] for field in ("call", "change", "shape", "dtype", "isa")}
        for (sweep, _), members in grouped(named, "sweep", "function").items()
        for worst in [max(members, key=lambda row: row["factor"])]
    )


def worst_errors(found: Results) -> str:
    """What worst_error.py found, with a column for each dtype and instruction set."""

    def number(value: float, bound: float) -> str:
        return f"{value:.2f}" if bound >= 1 else f"{value:.2g}".replace("e-0", "e-")

    table = markdown(
        {"Result": result}
        | {"Bound": " / ".join(dict.fromkeys(f"{r['bound']:g}".replace("e-0", "e-") for r in rows))}
        | {f"{r['dtype']} {isa_name(r['isa'])}": number(r["error"], r["bound"]) for r in rows}
        for (result,), rows in grouped(found["errors"], "result").items()
    )
    machine = found["machine"]
    return paragraphs(
        table,
        f"Found on {machine['cpu']} with softmax_c {machine['version']}, among "
        f"{machine['float32 inputs']:,} float32 inputs and {machine['rounds']} search rounds.",
    )
