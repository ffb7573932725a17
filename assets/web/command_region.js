// The view of dashboard.components.command_region.CommandRegion.
// Its content is rebuilt whenever a run reports progress, so the element in use is found again by its id.

export function render({model, el}) {
  let focusedElement = null
  let pressedElement = null
  const observer = new MutationObserver(restoreFocus)

  function findCommandElement(event) {
    return event.composedPath().find((node) => node.dataset?.command)
  }

  function findPointerTarget(event) {
    const label = event.composedPath().find((node) => node.control)
    return label?.control ?? findCommandElement(event)
  }

  function sendCommand(event) {
    const element = findCommandElement(event)
    if (!element) {
      return
    }
    if (element.href) {
      const opensNewTab = event.ctrlKey || event.metaKey || event.shiftKey
      if (opensNewTab) {
        return
      }
      event.preventDefault()
    }
    model.send_msg({name: element.dataset.command, value: element.dataset.value, is_checked: Boolean(element.checked)})
  }

  function trackFocus(event) {
    const [element] = event.composedPath()
    const root = element.getRootNode()
    focusedElement = {element, root}
    root.addEventListener("focusin", trackFocus) // A move within a shadow root is not reported outside it.
    observer.disconnect()
    observer.observe(root, {childList: true, subtree: true})
  }

  function restoreFocus() {
    const {element, root} = focusedElement
    if (element.id && !element.isConnected && document.activeElement === document.body) {
      root.getElementById(element.id)?.focus({preventScroll: true})
    }
  }

  // A browser sends no click if the element is replaced between the press and the release.
  function completeInterruptedClick(event) {
    const element = findPointerTarget(event)
    if (element && element !== pressedElement && element.id === pressedElement?.id) {
      element.click()
    }
  }

  function clickOnSpace(event) {
    const element = findCommandElement(event)
    if (element && event.key === " ") {
      event.preventDefault()
      if (!event.repeat) {
        element.click()
      }
    }
  }

  el.addEventListener("click", sendCommand)
  el.addEventListener("focusin", trackFocus)
  el.addEventListener("keydown", clickOnSpace)
  el.addEventListener("pointerup", completeInterruptedClick)
  el.addEventListener("pointerdown", (event) => {
    pressedElement = findPointerTarget(event)
  })
  model.on("remove", () => observer.disconnect())
  el.append(model.get_child("content"))
}
