"""SBML models against the SBML Test Suite's expected results, and the time to a first solution against libRoadRunner's.

python benchmarks/sbml.py cases DIRECTORY    # Cases such as 00026/00026-settings.txt, from the suite's cases/semantic.
python benchmarks/sbml.py models DIRECTORY   # Files such as BIOMD0000000003.xml, from biomodels.org.
"""

import argparse
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import libsbml
import numpy as np
import roadrunner
from common import Row, measure_median_seconds, print_table, use_empty_home

import core
from core.solvers.compiled_system import compile_system
from core.solvers.ode import DEFAULT_TOLERANCE, INITIAL_VALUE_FRACTION
from core.systems.ode.catalog import load_system

END_TIME_BY_BIOMODEL_ID = {3: 60, 5: 100, 7: 400, 10: 4000, 12: 400, 16: 72, 40: 100}
POINT_COUNTS = (101, 8192)
REPEAT_COUNT = 7
MAX_LISTED_CASE_COUNT = 12

QUANTITY_ID_PATTERN = re.compile(r'<(?:species|parameter|compartment|reaction)\b[^>]*\sid="(\w+)"')


def read_case_settings(path: Path) -> dict[str, str]:
    settings = {}
    for line in path.read_text().splitlines():
        key, _, value = line.partition(":")
        settings[key] = value.strip()
    return settings


def split_ids(text: str) -> list[str]:
    return text.replace(",", " ").split()


def compute_case_columns(model_path: Path, settings: dict[str, str]) -> list[np.ndarray]:
    """Solve a case, and return its `variables`, with each species as the amount or concentration that it asks for."""
    t, y, names = core.solve(model_path, t_end=float(settings["duration"]), points=int(settings["steps"]) + 1)

    document = libsbml.readSBMLFromFile(str(model_path))
    document.expandInitialAssignments()
    model = document.getModel()

    def get_column(sbml_id: str) -> np.ndarray:
        if sbml_id in names:
            return y[:, names.index(sbml_id)]

        # What the output lacks is constant.
        constant = libsbml.SBMLTransforms.evaluateASTNode(libsbml.parseL3Formula(sbml_id), model)
        libsbml.SBMLTransforms.clearComponentValues(model)
        return np.full_like(t, constant)

    columns = []
    for sbml_id in split_ids(settings["variables"]):
        column = get_column(sbml_id)
        species = model.getSpecies(sbml_id)
        expects_amount = sbml_id in split_ids(settings["amount"])
        if species is not None and species.getHasOnlySubstanceUnits() != expects_amount:
            size = np.nan_to_num(get_column(species.getCompartment()), nan=1)  # A point compartment has no size.
            column = column * size if expects_amount else column / size
        columns.append(column)
    return columns


def judge_case(settings_path: Path) -> str:
    """Return "right", "wrong", or "refused" with the message, by the tolerances of the case."""
    case_id = settings_path.name.removesuffix("-settings.txt")
    model_path = max(settings_path.parent.glob(f"{case_id}-sbml-l?v?.xml"))
    settings = read_case_settings(settings_path)

    try:
        actual = np.stack(compute_case_columns(model_path, settings), axis=1)
    except core.InputError as error:
        return "refused: " + str(error).removeprefix(f"{model_path.name}: ")

    expected = np.loadtxt(settings_path.with_name(f"{case_id}-results.csv"), delimiter=",", skiprows=1)[:, 1:]
    is_right = np.allclose(actual, expected, rtol=float(settings["relative"]), atol=float(settings["absolute"]))
    return "right" if is_right else "wrong"


def benchmark_cases(directory: Path) -> None:
    case_ids_by_outcome = defaultdict(list)
    for settings_path in sorted(directory.rglob("*-settings.txt")):
        case_ids_by_outcome[judge_case(settings_path)].append(settings_path.parent.name)

    rows = []
    for outcome, case_ids in case_ids_by_outcome.items():
        listed_ids = [] if outcome == "right" else case_ids[:MAX_LISTED_CASE_COUNT]
        rows.append([outcome, len(case_ids), ", ".join(listed_ids)])
    print_table(["Outcome", "Cases", "Such as"], rows)


def write_renamed_copies(path: Path, tag: str) -> Iterator[Path]:
    """Write a copy of a model for each repeat, with new ids, so that no cache of either program holds any of it."""
    text = path.read_text(encoding="utf-8")
    ids = "|".join(QUANTITY_ID_PATTERN.findall(text))
    id_pattern = re.compile(rf'(?<=[">\s])({ids})(?=["<\s])')

    copy_paths = []
    for index in range(REPEAT_COUNT + 1):
        copy_path = Path(f"{tag}-{index}.xml")
        copy_path.write_text(id_pattern.sub(rf"\1_{tag}{index}", text), encoding="utf-8")
        copy_paths.append(copy_path)
    return iter(copy_paths)


def solve_with_roadrunner(path: Path, t_end: float, point_count: int) -> None:
    """Solve at our tolerances. libRoadRunner also scales the absolute one by each initial value."""
    runner = roadrunner.RoadRunner(str(path))
    runner.integrator.relative_tolerance = DEFAULT_TOLERANCE
    runner.integrator.absolute_tolerance = DEFAULT_TOLERANCE * INITIAL_VALUE_FRACTION
    runner.simulate(0, t_end, point_count)


def measure_model(path: Path, t_end: float, point_count: int) -> Row:
    """Time both programs from a file to its solution, and separately from a file to a model that is ready to solve."""
    copies = [write_renamed_copies(path, f"{letter}{point_count}_") for letter in "abcd"]
    seconds = measure_median_seconds(
        lambda: core.solve(next(copies[0]), t_end=t_end, points=point_count),
        lambda: solve_with_roadrunner(next(copies[1]), t_end, point_count),
        lambda: compile_system(load_system(next(copies[2]))),
        lambda: roadrunner.RoadRunner(str(next(copies[3]))),
        repeat_count=REPEAT_COUNT,
    )
    our_total, peer_total, our_load, peer_load = [1000 * value for value in seconds]
    return [path.stem, point_count, our_total, peer_total, our_total / peer_total, our_load, peer_load]


def benchmark_models(directory: Path) -> None:
    cases = itertools.product(POINT_COUNTS, END_TIME_BY_BIOMODEL_ID.items())
    rows = (measure_model(directory / f"BIOMD{number:010}.xml", t_end, count) for count, (number, t_end) in cases)
    columns = ["Model", "Points", "Ours (ms)", "libRoadRunner (ms)", "Ratio", "Our load (ms)", "Its load (ms)"]
    print_table(columns, rows)


PARTS = {"cases": benchmark_cases, "models": benchmark_models}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("directory", type=Path)
    arguments = parser.parse_args()

    directory = arguments.directory.resolve()
    with use_empty_home():
        PARTS[arguments.part](directory)
