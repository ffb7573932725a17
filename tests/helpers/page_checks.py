"""Checks and actions that the tests of several dashboard pages share."""

CONTROL_ROLES = ("button", "slider", "combobox", "textbox", "checkbox", "tab")


def assert_plots_fit_viewport(tab):
    boxes = [canvas.bounding_box() for canvas in tab.page.locator(".bk-Canvas").all()]
    right_edge = max(box["x"] + box["width"] for box in boxes)
    assert right_edge <= tab.page.viewport_size["width"], right_edge


def assert_controls_have_names(tab):
    """Check that screen readers have a name for every control."""
    devtools_session = tab.page.context.new_cdp_session(tab.page)
    names = []
    for node in devtools_session.send("Accessibility.getFullAXTree")["nodes"]:
        role = node.get("role", {}).get("value")
        if role in CONTROL_ROLES:
            names.append(node["name"]["value"])

    assert len(names) > 8, names
    assert all(names), names


def download_file(tab, button_label):
    """Click the first button that has `button_label`, and return the path of the downloaded file."""
    with tab.page.expect_download() as download_info:
        tab.page.get_by_role("button", name=button_label, exact=True).first.click()
    return download_info.value.path()
