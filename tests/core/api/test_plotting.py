import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import core
from core.cli.main import main

STORED_RUNS_DIRECTORY = Path(__file__).parents[2] / "data" / "format-1"


@pytest.mark.parametrize(
    ("kind", "suffix", "signature"),
    [("fit", "png", b"\x89PNG"), ("family", "SVG", b"<?xml"), ("train", "pdf", b"%PDF")],
)
def test_plot_command_writes_an_image(kind, suffix, signature, tmp_path, capsys):
    path = tmp_path / f"plots.{suffix}"

    exit_code = main(["plot", str(STORED_RUNS_DIRECTORY / kind), "--out", str(path), "--json"])

    assert exit_code == 0
    assert json.loads(capsys.readouterr().out)["out"] == str(path)
    assert path.read_bytes().startswith(signature)


def test_plot_writes_one_gif_frame_per_time(tmp_path):
    animation = core.plot(STORED_RUNS_DIRECTORY / "train", out=tmp_path / "rollout.gif")

    with Image.open(tmp_path / "rollout.gif") as image:
        assert image.n_frames == len(animation)
    assert len(animation) > 1


def test_plot_writes_html_that_works_offline(browser, tmp_path):
    layout = core.plot("brusselator-fit", out=tmp_path / "plots.html")

    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "plots.html").as_uri())
        page.wait_for_function("Bokeh.documents[0]?.is_idle")
        page.locator(".bk-Canvas").first.hover(position={"x": 200, "y": 150})
        page.get_by_text("MAWNO: X = ").wait_for()

        assert page.locator(".bk-Canvas").count() == len(layout)


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [("fit.gif", "is a fit, which has no rollout to animate; give --out"), ("fit.jpg", "--out must end in .png or")],
)
def test_plot_command_rejects_an_unsupported_format(file_name, expected_message, tmp_path, capsys):
    exit_code = main(["plot", "brusselator-fit", "--out", str(tmp_path / file_name)])

    assert exit_code == 2
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / file_name).exists()


def test_plot_rejects_a_run_without_results(tmp_path):
    directory = shutil.copytree(STORED_RUNS_DIRECTORY / "fit", tmp_path / "fit")
    (directory / "snapshot.npz").unlink()

    with pytest.raises(core.InputError, match="has no results to plot yet"):
        core.plot(directory)


def test_holoviews_is_not_imported_for_training():
    script = (
        "import sys, core, core.cli.options, core.cli.display;"
        "core.plot, core.study;"
        "core.fit('brusselator', steps=1, points=256, progress=False);"
        "print('holoviews' in sys.modules)"
    )

    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout

    assert output.strip() == "False"
