"""Draw the docs' charts, and fill the generated blocks of the README and docs, from the results."""

import argparse
import re
from pathlib import Path

from . import blocks, charts, results, tables
from .sections import SECTIONS

DOCS = results.ROOT / "docs"
PAGES = (results.ROOT / "README.md", DOCS / "performance.md", DOCS / "accuracy.md")
GENERATED = re.compile(r"(<!-- generated: ([\w-]+) -->).*?(<!-- end -->)", re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--json", type=Path, default=results.DEFAULT_PATH)
    parser.add_argument("--errors-json", type=Path, default=results.WORST_ERRORS_PATH)
    args = parser.parse_args()
    measured = results.load(args.json) if args.json.exists() else {}
    if missing := " ".join(name for name in SECTIONS if name not in measured and name != "cliffs"):
        parser.error(
            f"sections are missing; run `python -m benchmarks {missing} --json {args.json}`"
        )
    if not args.errors_json.exists():
        parser.error(f"run `python -m benchmarks.worst_error --json {args.errors_json}` first")
    # Shapes given by --shape are no part of the published means.
    measured["table"] = [row for row in measured["table"] if row["group"] != "other"]
    measured["worst errors"] = results.load(args.errors_json)

    def fill(match: re.Match[str]) -> str:
        return f"{match[1]}\n{blocks.BY_NAME[match[2]](measured)}\n{match[3]}"

    pages = {page: GENERATED.sub(fill, page.read_text("utf-8")) for page in PAGES}
    cpu, isa = measured["machine"]["cpu"], measured["machine"]["instruction set"]
    machine = f"{cpu}, {tables.isa_name(isa)}"
    charts.speed(measured["table"], machine, DOCS / "images" / "speed.png")
    charts.row_lengths(measured["lengths"], machine, DOCS / "images" / "row_lengths.png")
    for page, text in pages.items():
        page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
