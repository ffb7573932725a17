// A text area with numbered lines, of which one can be marked. It reports once the typing pauses.
export function render({model, el}) {
  el.innerHTML = `<div class="editor"><div aria-hidden="true"></div>
    <textarea aria-label="Equations" spellcheck="false" wrap="off"></textarea></div>`
  const [gutter, area] = el.firstChild.children
  let timer
  const number = () => {
    const lines = area.value.split("\n").map((_, index) => index + 1)
    gutter.innerHTML = lines.map((n) => (n === model.marked ? `<mark>${n}</mark>` : n)).join("\n")
    gutter.scrollTop = area.scrollTop
  }
  const load = () => {
    clearTimeout(timer)
    // The view is rebuilt whenever its page is reopened, so the typed text is kept in the model.
    const isEdited = model.typed.count === model.loaded.count
    area.value = isEdited ? model.typed.text : model.loaded.text
    number()
  }
  const sendText = () => {
    clearTimeout(timer)
    model.typed = {count: model.loaded.count, text: area.value.slice(0, model.longest + 1)}
  }
  area.oninput = () => {
    number()
    clearTimeout(timer)
    timer = setTimeout(sendText, 350)
  }
  area.onchange = sendText
  area.onscroll = () => (gutter.scrollTop = area.scrollTop)
  model.on("loaded", load)
  model.on("marked", number)
  load()
}
