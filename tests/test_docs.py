"""The examples and links in the README and in docs/."""

import ast
import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import nbformat
import pytest
from nbclient import NotebookClient

from core.cli.parser import parse_arguments
from core.data.datasets import simulated
from core.studies.config import load_study
from core.studies.trials import plan_trials
from core.tasks.pde_stepper import scoring
from core.training.loop import Budget

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = [*sorted(REPOSITORY_ROOT.glob("*.md")), *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
NOTEBOOK_TIMEOUT_SECONDS = 240

CODE_BLOCK_PATTERN = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND_LINE_PATTERN = re.compile(r"(?:^oplab|core\.cli) (.*?)(?:\s+#.*)?$", re.MULTILINE)
LOCAL_LINK_PATTERN = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
HEADING_PATTERN = re.compile(r"^#+ (.*)", re.MULTILINE)


class CodeBlock(NamedTuple):
    """A fenced block. Its tag is empty, a file name, or "slow" for an example that is parsed but not run."""

    language: str
    tag: str
    text: str


def find_code_blocks(page):
    return [CodeBlock(*groups) for groups in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))]


def list_anchors(page):
    """Return the anchor that GitHub gives each heading of `page`."""
    anchors = []
    for heading in HEADING_PATTERN.findall(page.read_text(encoding="utf-8")):
        without_punctuation = re.sub(r"[^\w -]", "", heading)
        anchors.append(without_punctuation.lower().replace(" ", "-"))
    return anchors


@pytest.fixture
def small_run_config(monkeypatch, small_family_config):
    """Limit every run to three steps, and every split of simulated data to two short trajectories. Fix seeds."""
    monkeypatch.setenv("OPLAB_CORES", "1")
    monkeypatch.setattr("core.api.pde_data.secrets", SimpleNamespace(randbits=lambda _bit_count: 0))
    monkeypatch.setattr(Budget, "get_fraction", lambda budget, progress: (progress.step_count - budget.start_step) / 3)
    monkeypatch.setattr(simulated, "BLOCK_SIZES", dict.fromkeys(simulated.BLOCK_SIZES, 2))
    monkeypatch.setattr(simulated.SimulatedDataset, "get_trajectory_count", lambda dataset, split: 2)
    monkeypatch.setattr(simulated.SimulatedDataset, "get_frame_count", lambda dataset, split: 40)
    monkeypatch.setattr(scoring, "TEST_TRAJECTORY_COUNT", 2)


def check_file_block(block):
    """Compare an excerpt with its file in the repository, or write a new file for the later examples to use."""
    repository_path = REPOSITORY_ROOT / block.tag
    if repository_path.exists():
        assert block.text.strip() in repository_path.read_text(encoding="utf-8")
        return

    Path(block.tag).write_text(block.text, encoding="utf-8")
    if block.language == "toml":
        assert not any(trial.error_message for trial in plan_trials(load_study(block.tag)))


def run_python_block(block, variables):
    """Run `block` with the page's `variables` as globals, and add its own to them."""
    ast.parse(block.text)
    if block.tag != "slow":
        Path("example.py").write_text(block.text, encoding="utf-8")
        variables.update(runpy.run_path("example.py", variables))


def run_shell_block(block, run_cli):
    """Run the `oplab` commands in `block`. Three steps are too few to converge, so that status is accepted."""
    for command_line in COMMAND_LINE_PATTERN.findall(block.text):
        parse_arguments(shlex.split(command_line))
        if block.tag == "slow":
            continue

        exit_code, stdout, stderr = run_cli(command_line)
        allowed_exit_codes = (0, 1) if "not converged" in stdout else (0,)
        assert exit_code in allowed_exit_codes, stderr


@pytest.mark.parametrize("page", [page for page in PAGES if find_code_blocks(page)], ids=lambda page: page.name)
def test_page_examples_run(page, run_cli, small_run_config):
    variables = {}
    for block in find_code_blocks(page):
        assert block.language, f"The code block {block.text!r} has no language."

        if "." in block.tag:
            check_file_block(block)
        elif block.language == "python":
            run_python_block(block, variables)

        if block.language == "sh":
            run_shell_block(block, run_cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    for relative_path, anchor in LOCAL_LINK_PATTERN.findall(page.read_text(encoding="utf-8")):
        target = page.parent / (relative_path or page.name)
        assert target.exists()

        if anchor:
            assert anchor in list_anchors(target)


def test_notebook_runs_and_shows_its_plots():
    notebook = nbformat.read(REPOSITORY_ROOT / "docs" / "tour.ipynb", as_version=4)

    NotebookClient(notebook, timeout=NOTEBOOK_TIMEOUT_SECONDS).execute()

    results = []
    for cell in notebook.cells:
        results += [output.data for output in cell.get("outputs", []) if "execution_count" in output]

    plot_count = sum("application/vnd.holoviews_exec.v0+json" in result for result in results)
    streams = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    fit_metrics = ast.literal_eval(results[0]["text/plain"])
    prediction_error = float(results[3]["text/plain"])
    assert plot_count == 3
    assert "ipywidgets" not in streams
    assert fit_metrics["relative_l2"] < 1e-4
    assert prediction_error < 0.01
