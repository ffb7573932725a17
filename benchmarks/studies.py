"""Run the built-in studies at the default scale, ship their tables, and write docs/claims.md from those."""

import argparse
import shutil
import time

from common import REPOSITORY_ROOT

import core
from core.studies.claims import VERDICT_RULE, evaluate_claims
from core.studies.config import list_builtin_studies
from core.studies.report import format_conditions
from core.studies.results import read_results
from core.studies.storage import RESULTS_FILE, SHIPPED, load_stored_study

PAGE_PATH = REPOSITORY_ROOT / "docs" / "claims.md"
PAGE_HEADER = f"""# The papers' claims

Each table comes from `oplab study NAME` at the default scale, on the machine of [Measurements](measurements.md).
`benchmarks/studies.py` runs them and writes this page. Ours names each side, with its median and range over the seeds;
the side that is claimed to be larger comes first. A time beyond the horizon counts as the horizon. The runs of
`sensitivity` each had one core to themselves. Other runs with a budget of steps may have shared theirs, so their
`seconds` in the shipped tables are no measure of speed. Fits under the `full` recipe omit its last step, the least
squares for the output layer, so that SOAP alone sets the weights.

{VERDICT_RULE}
"""


def run_and_ship_study(name: str) -> None:
    start_time = time.perf_counter()
    result = core.study(name)
    _, shipped_path = load_stored_study(name, SHIPPED)
    shutil.copy(result.folder / RESULTS_FILE, shipped_path)
    print(f"{name}: {time.perf_counter() - start_time:.0f} s")


def format_section(name: str) -> str:
    """Return the Markdown section of the study `name`, or "" if it has no shipped table."""
    study, results_path = load_stored_study(name, SHIPPED)
    if not results_path.exists():
        return ""

    rows = read_results(results_path)
    table_lines = ["| Claim | The paper | Ours | Verdict |", "|---|---|---|---|"]
    for result in evaluate_claims(study, rows):
        table_lines.append(f"| {result.claim} | {result.paper} | {result.ours} | {result.verdict} |")

    introduction = f"{study.question} {format_conditions(study, rows)}"
    paragraphs = [f"## `{name}`", introduction, "\n".join(table_lines), study.notes]
    return "\n" + "\n\n".join(paragraphs) + "\n"


def format_page() -> str:
    return PAGE_HEADER + "".join(format_section(name) for name in list_builtin_studies())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(list_builtin_studies()))
    for name in parser.parse_args().names or list_builtin_studies():
        run_and_ship_study(name)
    PAGE_PATH.write_text(format_page(), encoding="utf-8")


if __name__ == "__main__":
    main()
