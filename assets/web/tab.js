// The view of dashboard.shell.BrowserBridge: updates the URL, reports a lost server, and speeds up widgets.

const HEARTBEAT_CHECK_INTERVAL_MILLISECONDS = 250
const MAX_MISSED_CHECK_COUNT = 18
const LOST_SERVER_MESSAGE = "The server is not responding, so this page is out of date. Reload it once the server runs."
const NOTICE_STYLE = `
  position: fixed; inset: auto 0 0; z-index: 10000; padding: 14px; text-align: center;
  font: 500 16px Roboto, system-ui, sans-serif; color: #fff; background: #b71c1c`

function synchronizeUrl(model) {
  function updateUrl() {
    if (model.query_string) {
      // With pushState, the Back button would replay every step of a slider.
      history.replaceState(null, "", `?${model.query_string}`)
    }
  }

  model.on("query_string", updateUrl)
  updateUrl()
}

// Shows a notice while the server sends no heartbeat. It counts timer callbacks, not time: a busy page runs none.
function reportLostServer(model) {
  const notice = document.createElement("div")
  notice.role = "alert"
  notice.textContent = LOST_SERVER_MESSAGE
  notice.style.cssText = NOTICE_STYLE
  let missedCheckCount = 0

  function handleHeartbeat() {
    missedCheckCount = 0
    notice.remove()
  }

  function checkHeartbeat() {
    missedCheckCount++
    if (missedCheckCount === MAX_MISSED_CHECK_COUNT) {
      document.body.append(notice)
    }
  }

  model.on("msg:custom", handleHeartbeat)
  setInterval(checkHeartbeat, HEARTBEAT_CHECK_INTERVAL_MILLISECONDS)
}

// Panel waits 50 ms before it handles a widget's new value, unless a message follows the value.
function flushValueChanges(model) {
  function handleDocumentChange(event) {
    if (event.attr === "value" && event.sync) {
      queueMicrotask(() => model.send_msg("flush"))
    }
  }

  model.document.on_change(handleDocumentChange)
}

function reloadOnRequest(model) {
  model.on("msg:custom", (message) => {
    if (message === "reload") {
      location.reload()
    }
  })
}

export function render({model}) {
  reloadOnRequest(model)
  synchronizeUrl(model)
  reportLostServer(model)
  flushValueChanges(model)
}
