"""The frame around the pages: the tabs, the theme, the URL, and the timer that refreshes the open page."""

import logging
from collections.abc import Mapping
from urllib.parse import urlencode

import panel as pn
import panel_material_ui as ui
import param
from panel.custom import JSComponent
from panel.util import edit_readonly
from tornado.websocket import WebSocketClosedError

from core.errors import make_unknown_name_error
from core.utils.files import read_web_asset
from dashboard.access_control import is_login_required
from dashboard.components.page import Page
from dashboard.components.query import Query
from dashboard.services import background
from dashboard.services.logins import LOGIN_COOKIE, end_login, has_login_ended

APP_TITLE = "Operator Lab"
REFRESH_INTERVAL_MILLISECONDS = 80
HEARTBEAT_INTERVAL_MILLISECONDS = 500
SIDEBAR_WIDTH = 300
THEME_CONFIG = {
    "light": {"palette": {"primary": {"main": "#1565a8"}}},
    "dark": {"palette": {"primary": {"main": "#6db3ee"}}},
}
HEADER_STYLES = {"& .MuiAppBar-root": {"background": "#12385c", "color": "#fff"}}
TAB_STYLES = {
    "& .MuiTab-root, & .MuiTab-root.Mui-selected": {"color": "#fff"},
    "& .MuiTabs-indicator": {"background": "#fff"},
}


def _should_log_record(record: logging.LogRecord) -> bool:
    """Reject the error that Panel, which does not await its writes, logs when a tab closes during one."""
    exception = record.exc_info[1] if record.exc_info else None
    return not isinstance(exception, WebSocketClosedError)


logging.getLogger("asyncio").addFilter(_should_log_record)


class BrowserBridge(JSComponent):
    """Updates the browser's URL, reports a lost server, and has the server handle a widget's change at once."""

    query_string = param.String(doc="The URL's query, without the question mark.")

    _esm = read_web_asset("tab.js")

    def send_heartbeat(self) -> None:
        """Tell the browser that the server is responding. It shows a notice after 4.5 s without a heartbeat."""
        self._send_msg("heartbeat")

    def reload_page(self) -> None:
        """Have the browser load the page again, which starts a new session."""
        self._send_msg("reload")


class Shell:
    """The dashboard of one session. Each page is built when it is first opened.

    Args:
        page_classes: The pages by their value of `page` in the URL, in the order of the tabs.

    Attributes:
        layout: The root component, to be served.
    """

    def __init__(self, page_classes: Mapping[str, type[Page]]) -> None:
        self._page_classes = page_classes
        self._page_keys = list(page_classes)
        self._pages: dict[str, Page] = {}

        query = _read_session_query()
        requested_key = query.get("page", self._page_keys[0])
        is_known_page = requested_key in page_classes
        tab_index = self._page_keys.index(requested_key) if is_known_page else 0

        titles = [page_class.title for page_class in page_classes.values()]
        self._tabs = ui.TabMenu(items=titles, active=tab_index, sx=TAB_STYLES, margin=(0, 28))
        self._browser = BrowserBridge(margin=0)
        self._login_cookie = pn.state.cookies.get(LOGIN_COOKIE)
        self.layout = self._build_layout(is_dark=query.get("theme") == "dark")

        self._build_page(self._active_key, query)
        self._show_active_page()
        if not is_known_page:
            error = make_unknown_name_error("page", requested_key, page_classes)
            self._pages[self._active_key].show_error(str(error))

        self._tabs.param.watch(lambda _event: self._show_active_page(), "active")
        pn.state.onload(self._start_refreshing)

    @property
    def _active_key(self) -> str:
        return self._page_keys[self._tabs.active]

    def _build_layout(self, *, is_dark: bool) -> ui.Page:
        layout = ui.Page(
            title=APP_TITLE,
            site_url="",
            header=[self._tabs, self._browser, *self._build_logout_controls()],
            dark_theme=is_dark,
            theme_config=THEME_CONFIG,
            sx=HEADER_STYLES,
            sidebar_width=SIDEBAR_WIDTH,
            sidebar_resizable=False,
            sidebar_variant="persistent",
            busy_indicator=None,
        )
        # Unlink `busy` from the server-wide flag, through which a click in any session would update every session.
        with edit_readonly(layout):
            layout.busy = False
        return layout

    def _build_logout_controls(self) -> list[pn.viewable.Viewable]:
        login_cookie = self._login_cookie
        if login_cookie is None or not is_login_required():
            return []

        button = ui.Button(label="Log out", variant="text", sx={"color": "#fff"}, align="center")
        button.on_click(lambda _event: end_login(login_cookie))
        return [pn.HSpacer(), button]

    def _build_page(self, key: str, query: Query) -> None:
        page_class = self._page_classes[key]
        self._pages[key] = page_class(query, self._navigate)

    def _show_active_page(self) -> None:
        if self._active_key not in self._pages:
            self._build_page(self._active_key, {})
        page = self._pages[self._active_key]
        page.prepare_to_show()
        sidebar_width = SIDEBAR_WIDTH if page.sidebar.objects else 0
        self.layout.param.update(sidebar=[page.sidebar], sidebar_width=sidebar_width, main=[page.main])

    def _navigate(self, key: str, query: Query) -> None:
        self._build_page(key, query)
        self._tabs.active = self._page_keys.index(key)

    def _start_refreshing(self) -> None:
        background.start_warm_up()
        pn.state.curdoc.add_periodic_callback(self._refresh, REFRESH_INTERVAL_MILLISECONDS)
        pn.state.curdoc.add_periodic_callback(self._browser.send_heartbeat, HEARTBEAT_INTERVAL_MILLISECONDS)

    def _end_session(self) -> None:
        """Remove every control, so that the tab can do nothing more, and send it to the login page."""
        if self.layout.main:
            self._browser.reload_page()
            self.layout.param.update(header=[self._browser], sidebar=[], main=[])

    def _refresh(self) -> None:
        if has_login_ended(self._login_cookie):
            self._end_session()
            return

        page = self._pages[self._active_key]
        page.finish_loading()
        page.refresh()

        query = {"page": self._active_key} | page.to_query()
        if self.layout.dark_theme:
            query["theme"] = "dark"
        self._browser.query_string = urlencode(query, safe="(),")


def _read_session_query() -> Query:
    """Return the query of the session's URL. A repeated key has its last value."""
    return {key: values[-1].decode(errors="replace") for key, values in pn.state.session_args.items()}
