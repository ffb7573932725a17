"""The base class of the pages: controls stored in the URL, an error message, and plots that follow the runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

import panel as pn
from panel.viewable import Viewable

from core.errors import InputError
from core.plots import Plot
from core.settings import RunSettings, Settings
from dashboard.components.button import Button, ButtonVariant
from dashboard.components.controls import ControlError, Controls
from dashboard.components.html_view import HtmlView, render_alert
from dashboard.components.layout import make_grid
from dashboard.components.plot_view import PlotView, make_plot_row
from dashboard.components.query import Query

# Opens the page with the given key, at the given query.
Navigator = Callable[[str, Query], None]


class Page(ABC):
    """One tab of the dashboard, in one session.

    A subclass creates its controls, calls `set_layout`, and implements `poll_state` and `draw`. The shell calls
    `refresh` periodically, which draws the page whenever the result of `poll_state` has changed.

    Args:
        query: The URL's query, which has the initial values of the controls.
        navigate: Opens another page.

    Attributes:
        title: The tab's label.
        settings_class: Declares the settings that the controls and the error messages refer to.
        initial_plot_names: The plots that are sent first. The others are created once the page has loaded.
        plot_views: The views of the plots by name, which the subclass adds.
        is_loaded: Whether the page has loaded, so that all plots are created.
    """

    title: ClassVar[str]
    settings_class: ClassVar[type[Settings]] = RunSettings
    initial_plot_names: ClassVar[tuple[str, ...]] = ()

    def __init__(self, query: Query, navigate: Navigator) -> None:
        self.navigate = navigate
        self.controls = Controls(query, settings_class=self.settings_class, on_change=self.dispatch_change)
        self.plot_views: dict[str, PlotView] = {}
        self.is_loaded = False
        self.sidebar = make_grid(gap="14px", margin=(10, 12))
        self.main = make_grid(margin=(0, 14, 20, 14))

        self._error_view = HtmlView(styles={"position": "sticky", "top": "0", "z-index": "10"})
        self._action_message = ""
        self._controls_message = ""
        self._deferred_content = make_grid()
        self._drawn_state: object = None

    @abstractmethod
    def poll_state(self) -> object:
        """Read what can change without user input, and return a value that changes whenever that does."""

    @abstractmethod
    def draw(self) -> None:
        """Update the plots, the tables and the buttons."""

    def handle_change(self, key: str) -> None:  # noqa: B027
        """Respond to a new value of the control `key`. The page is drawn afterwards."""

    def prepare_to_show(self) -> None:  # noqa: B027
        """Respond to the page being opened, after which the browser builds its views again."""

    def build_deferred_content(self) -> list[Viewable]:
        """Return the content that is appended to the main area once the page has loaded."""
        return []

    def to_query(self) -> Query:
        """Return the query that restores the page's current state."""
        return self.controls.to_query()

    def set_layout(self, *, sidebar: list[Viewable], main: list[Viewable]) -> None:
        """Fill the sidebar and the main area, and report the invalid values of the query."""
        self.sidebar.objects = sidebar
        self.main.objects = [self._error_view, *main, self._deferred_content]
        if self.controls.query_errors:
            self.show_error(" ".join(self.controls.query_errors))

    def finish_loading(self) -> None:
        """Create the remaining plots and append the deferred content. Later calls do nothing."""
        if self.is_loaded:
            return

        self.is_loaded = True
        with pn.io.hold(freeze=True):
            self._redraw()
            self._deferred_content.objects = self.build_deferred_content()

    def refresh(self) -> None:
        """Draw the page if its state has changed."""
        with self.report_errors():
            state = self.poll_state()
            if state != self._drawn_state:
                self._drawn_state = state
                with pn.io.hold():
                    self.draw()

    def run_action(self, action: Callable[[], None]) -> None:
        """Run a user's `action` and draw the page. Its error, if any, replaces the previous error message."""
        with pn.io.hold():
            self.show_error("")
            with self.report_errors():
                action()
            self._redraw()

    def dispatch_change(self, key: str) -> None:
        """Run `handle_change(key)` as a user's action."""
        self.run_action(lambda: self.handle_change(key))

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Show an `InputError` or an `OSError` from the block at the top of the page, instead of raising it."""
        try:
            yield
        except (InputError, OSError) as error:
            self.show_error(self.controls.format_error(error))

    @contextmanager
    def report_invalid_controls(self, *, default_key: str | None = None) -> Iterator[None]:
        """Show an `InputError` or an `OSError` from the block until the next such block, instead of raising it.

        The message appears below the first control that it names, or else below the control `default_key`. It also
        appears at the top of the page, because that control can be in a collapsed section.
        """
        control_error: ControlError | None = None
        try:
            yield
        except (InputError, OSError) as error:
            control_error = self.controls.locate_error(error, default_key=default_key)

        self.controls.mark_error(control_error)
        self._controls_message = str(control_error or "")
        self._update_error_view()

    def show_error(self, message: str) -> None:
        """Show the plain text `message` at the top of the page, until the user's next action."""
        self._action_message = message
        self._update_error_view()

    def show_plot(self, name: str, plot: Plot, empty_message: str = "", *, direct: bool = False) -> None:
        """Call `PlotView.show` of the view `name`. Until the page has loaded, only for `initial_plot_names`."""
        if self.is_loaded or name in self.initial_plot_names:
            self.plot_views[name].show(plot, empty_message, direct=direct)

    def clear_plots(self, message: str) -> None:
        """Remove the data of every plot, and show `message` in its place."""
        for view in self.plot_views.values():
            view.clear(message)

    def make_plot_row(self, *names: str, columns: str = "1fr 1fr") -> Viewable:
        """Lay out the plots `names` in a grid with the track sizes `columns`."""
        return make_plot_row([self.plot_views[name] for name in names], columns=columns)

    def make_action_button(
        self, label: str, *, description: str, action: Callable[[], None], variant: ButtonVariant = "plain"
    ) -> Button:
        """Return a button that passes `action` to `run_action`."""
        return Button(label, description=description, on_click=lambda: self.run_action(action), variant=variant)

    def _update_error_view(self) -> None:
        message = f"{self._action_message} {self._controls_message}".strip()
        self._error_view.html = render_alert(message) if message else ""

    def _redraw(self) -> None:
        self._drawn_state = None
        self.refresh()
