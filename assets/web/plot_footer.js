// The view of dashboard.components.plot_footer.PlotFooter.

const DASH_PATTERNS = {solid: "", dashed: "6 4", dotted: "2 3", dashdot: "6 3 2 3", dot: "0 100"}
const DOT_DIAMETER = 9
const VIEWPORT_MARGIN = "100px"
const OBSERVATION_INTERVAL_MILLISECONDS = 1000
const TEMPLATE = `
  <div class="footer">
    <p class="message" role="status"></p>
    <div class="legend" role="group" aria-label="Legend"></div>
    <div class="download">
      <button class="toggle" aria-expanded="false">Download</button>
      <div class="formats" hidden></div>
    </div>
  </div>`

// The keys of the hidden legend entries, by footer model. They outlast a new figure, and a visit to another page.
const hiddenKeysByModel = new WeakMap()

function createSymbol({color, width, dash, alpha}) {
  const symbol = document.createElementNS("http://www.w3.org/2000/svg", "svg")
  const line = document.createElementNS("http://www.w3.org/2000/svg", "path")
  const isDot = dash === "dot"
  line.setAttribute("d", isDot ? "M10 5h1" : "M0 5h20")
  Object.assign(line.style, {
    stroke: color,
    strokeWidth: isDot ? DOT_DIAMETER : width,
    strokeOpacity: alpha,
    strokeDasharray: DASH_PATTERNS[dash],
    strokeLinecap: isDot ? "round" : "butt",
  })
  symbol.append(line)
  return symbol
}

function setUpLegend(model, view, container) {
  if (!hiddenKeysByModel.has(view.model)) {
    hiddenKeysByModel.set(view.model, new Set())
  }
  const hiddenKeys = hiddenKeysByModel.get(view.model)

  function updateVisibility() {
    const hiddenEntries = model.legend.filter((entry) => hiddenKeys.has(entry.key))
    const hiddenIds = hiddenEntries.flatMap((entry) => entry.renderer_ids)
    for (const id of model.legend.flatMap((entry) => entry.renderer_ids)) {
      const renderer = view.model.document?.get_model_by_id(id)
      renderer?.setv({visible: !hiddenIds.includes(id)}, {sync: false})
    }
  }

  function createEntry(entry) {
    const button = document.createElement("button")
    button.append(createSymbol(entry), entry.label)
    button.title = "Hide or show"
    button.ariaPressed = String(!hiddenKeys.has(entry.key))
    button.addEventListener("click", () => {
      const wasHidden = hiddenKeys.delete(entry.key)
      if (!wasHidden) {
        hiddenKeys.add(entry.key)
      }
      button.ariaPressed = String(wasHidden)
      updateVisibility()
    })
    return button
  }

  function updateEntries() {
    container.replaceChildren(...model.legend.map(createEntry))
    // The figure arrives in the same message as the legend, so this waits until all of it is applied.
    setTimeout(updateVisibility)
  }

  model.on("legend", updateEntries)
  updateEntries()
}

function saveFile(fileName, base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))
  const link = document.createElement("a")
  link.href = URL.createObjectURL(new Blob([bytes]))
  link.download = fileName
  link.click()
  URL.revokeObjectURL(link.href)
}

function setUpDownloadMenu(model, container, message) {
  const toggle = container.querySelector(".toggle")
  const formatList = container.querySelector(".formats")

  function setOpen(isOpen) {
    formatList.hidden = !isOpen
    toggle.ariaExpanded = String(isOpen)
  }

  function closeAndFocus() {
    toggle.focus()
    setOpen(false)
  }

  for (const fileFormat of model.file_formats) {
    const button = document.createElement("button")
    button.textContent = fileFormat.toUpperCase()
    button.addEventListener("click", () => {
      closeAndFocus()
      toggle.textContent = "Preparing…"
      model.send_msg(fileFormat)
    })
    formatList.append(button)
  }

  toggle.addEventListener("click", () => setOpen(formatList.hidden))
  // Safari does not focus a clicked button, so the menu would close before the click.
  formatList.addEventListener("mousedown", (event) => event.preventDefault())
  container.addEventListener("focusout", (event) => {
    if (!container.contains(event.relatedTarget)) {
      setOpen(false)
    }
  })
  container.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      closeAndFocus()
    }
  })

  model.on("msg:custom", ({file_format, base64, error}) => {
    toggle.textContent = "Download"
    message.textContent = error ?? ""
    if (!error) {
      saveFile(`${model.plot_name}.${file_format}`, base64)
    }
  })
}

// Holds the painting of the figure while it is outside the viewport.
function setUpOffscreenHold(model, view) {
  const bokehDocument = view.model.document
  let paintedFigure = null

  function setHeld(isHeld) {
    bokehDocument.get_model_by_id(model.figure_id)?.setv({hold_render: isHeld}, {sync: false})
  }

  // A figure is painted once in any case, because its view is not ready until then.
  function hasBeenPainted() {
    const figure = bokehDocument.get_model_by_id(model.figure_id)
    if (figure && figure !== paintedFigure && Bokeh.index.find_one(figure)?.has_finished()) {
      paintedFigure = figure
    }
    return figure === paintedFigure
  }

  function handleIntersections(entries) {
    setHeld(!entries.at(-1).isIntersecting && view.el.isConnected && hasBeenPainted())
  }

  const observer = new IntersectionObserver(handleIntersections, {rootMargin: VIEWPORT_MARGIN})
  const plotElement = view.parent.el

  function observeAgain() {
    observer.unobserve(plotElement)
    observer.observe(plotElement)
  }

  // `observe` reports the current intersection, so a figure that was off screen from the start is held too.
  const timerId = setInterval(observeAgain, OBSERVATION_INTERVAL_MILLISECONDS)

  // Leaving a page discards its views but keeps their models. A new view of a held model would never be painted.
  model.on("remove", () => {
    clearInterval(timerId)
    observer.disconnect()
    setHeld(false)
  })
  setHeld(false)
}

export function render({model, el, view}) {
  el.innerHTML = TEMPLATE
  const message = el.querySelector(".message")
  const legend = el.querySelector(".legend")
  const toggle = el.querySelector(".toggle")

  function updateState() {
    message.textContent = model.is_empty ? model.empty_message : ""
    legend.classList.toggle("empty", model.is_empty)
    toggle.disabled = model.is_empty
    toggle.ariaLabel = `Download ${model.plot_title}`
  }

  for (const name of ["is_empty", "empty_message", "plot_title"]) {
    model.on(name, updateState)
  }
  updateState()
  setUpLegend(model, view, legend)
  setUpDownloadMenu(model, el.querySelector(".download"), message)
  setUpOffscreenHold(model, view)
}
