import csv
import html
import io
from html.parser import HTMLParser

import numpy as np

from core import plots
from core.plots.export import render_csv, render_html_fragment
from core.plots.studies import seed_statistics

TITLE_WITH_MARKUP = "</script><b>title</b>"


class TagCollector(HTMLParser):
    """Parses `document`, and lists the names of its start tags in `tags`."""

    def __init__(self, document):
        super().__init__()
        self.tags = []
        self.feed(document)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)


def read_csv_rows(plot):
    return list(csv.reader(io.StringIO(render_csv(plot).decode())))


def test_render_html_fragment_escapes_title():
    document = render_html_fragment([plots.space_time(np.eye(8), 0.2, 64, (-1, 1), TITLE_WITH_MARKUP)])

    assert html.escape(TITLE_WITH_MARKUP) in document
    assert set(TagCollector(document).tags) == {"div", "script"}


def test_render_csv_has_every_unscaled_sample():
    t = np.linspace(0, 1, 5000)
    y = np.column_stack([np.cos(t), 1e-7 * np.sin(t)])

    header, *rows = read_csv_rows(plots.trajectories({"Reference": (t, y)}, ["large", "small"]))

    small_values = np.array([row[2:] for row in rows if row[1] == "small"], dtype=float)
    assert header == ["Series", "Part", "Time t", "State"]
    np.testing.assert_allclose(small_values, np.column_stack([t, y[:, 1]]), rtol=1e-11)


def test_render_csv_has_the_coordinates_of_a_heatmap():
    u = np.array([[1, 2], [3, np.nan]])

    rows = read_csv_rows(plots.space_time(u, 1e-3, 0.6, (0, 1), "Truth", t_start=1000, x_start=-0.3))

    assert rows[0] == ["Time t", "Position x", "u"]
    assert rows[1:] == [["1000", "-0.3", "1"], ["1000", "0", "2"], ["1000.001", "-0.3", "3"], ["1000.001", "0", ""]]


def test_render_csv_keeps_labels_as_text():
    plot = seed_statistics(
        {"=1+1": [{"@run": -2.0}]},
        categories=["-a"],
        published={},
        show_boxes=True,
        title="Study",
        x_label="+x",
        y_label="Error",
        log_y=False,
    )

    assert read_csv_rows(plot) == [["Series", "Part", "'+x", "Error"], ["'=1+1", "'@run", "'-a", "-2"]]
