import psutil
from playwright.sync_api import expect

from tests.helpers.browser import BrowserTab, start_server

NOTICE_TEXT = "The server is not responding"
# Blocks the page for longer than the heartbeat's timeout, and returns whether anything was added to it just after.
BLOCK_PAGE = """async () => {
  let hasChanged = false
  new MutationObserver(() => (hasChanged = true)).observe(document.body, {childList: true})
  const endTime = performance.now() + 5000
  while (performance.now() < endTime) {}
  await new Promise((resolve) => setTimeout(resolve, 600))
  return hasChanged
}"""


def test_notice_appears_for_a_suspended_or_killed_server_but_not_for_a_busy_page(browser, tmp_path):
    with start_server(tmp_path / "server.log") as server:
        tab = BrowserTab(browser, server.url)
        tab.wait_for_text("predicted")
        notice = tab.page.get_by_role("alert").filter(has_text=NOTICE_TEXT)
        assert not tab.page.evaluate(BLOCK_PAGE)

        process = psutil.Process(server.process.pid)
        process.suspend()
        try:
            expect(notice).to_be_visible()
        finally:
            process.resume()
        expect(notice).to_be_hidden()

        process.kill()
        expect(notice).to_be_visible()
        tab.page.close()


def test_menus_buttons_and_tabs_work_from_the_keyboard(open_tab):
    tab = open_tab()
    keyboard = tab.page.keyboard
    tab.page.get_by_role("combobox", name="System").focus()
    with tab.expect_data_change("trajectories"):
        keyboard.press("Space")
        keyboard.press("m")
        keyboard.press("Enter")
    tab.expect_selected_option("System", "mpf")
    tab.expect_selected_option("State", "U")

    with tab.expect_data_change("trajectories"):
        keyboard.press("Tab")
        keyboard.press("ArrowRight")

    tab.page.get_by_role("button", name="Initial values and more").press("Enter")
    tab.page.get_by_role("button", name="Reset values").press("Space")
    tab.wait_until("!location.search.includes('set.')")

    tab.page.get_by_role("tab", name="Steep").focus()
    keyboard.press("ArrowLeft")
    keyboard.press("Enter")
    tab.wait_until("location.search.includes('page=studies')")
