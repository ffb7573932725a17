// The view of dashboard.components.html_view.HtmlView.
// When `html` changes, elements that have an id keep their focus and their expanded state.

export function render({model, el}) {
  const root = el.getRootNode()

  function updateContent() {
    const focusedId = root.activeElement?.id
    const expandedIds = Array.from(el.querySelectorAll("details[open]"), (details) => details.id)

    el.innerHTML = model.html

    for (const id of expandedIds) {
      root.getElementById(id)?.setAttribute("open", "")
    }
    if (focusedId) {
      root.getElementById(focusedId)?.focus({preventScroll: true})
    }
  }

  model.on("html", updateContent)
  updateContent()
}
