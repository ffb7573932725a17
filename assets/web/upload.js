// The view of dashboard.components.upload.UploadButton.
// A large message closes the WebSocket, so the file is sent in chunks, each after the server has acknowledged the last.

const CHUNK_BYTES = 2 ** 21

export function render({model, el}) {
  const fileInput = document.createElement("input")
  fileInput.type = "file"
  fileInput.accept = model.accept
  fileInput.hidden = true

  const button = document.createElement("button")
  button.textContent = model.label
  button.title = model.description

  let file

  function startUpload(files) {
    file = files[0]
    if (file) {
      sendChunk(0)
    }
  }

  function sendChunk(offset) {
    const percentage = Math.round((100 * offset) / (file.size || 1))
    button.textContent = `Uploading: ${percentage}%`
    button.disabled = true

    const reader = new FileReader()
    reader.onload = () => {
      const base64 = reader.result.split(",")[1] ?? ""
      model.send_msg({file_name: file.name, file_size: file.size, offset, base64})
    }
    reader.onerror = finishUpload
    reader.readAsDataURL(file.slice(offset, offset + CHUNK_BYTES, "application/octet-stream"))
  }

  function finishUpload() {
    button.textContent = model.label
    button.disabled = false
    fileInput.value = ""
  }

  function handleAcknowledgment(message) {
    if (message.next_offset === null) {
      finishUpload()
    } else {
      sendChunk(message.next_offset)
    }
  }

  function handleDrop(event) {
    event.preventDefault()
    startUpload(event.dataTransfer.files)
  }

  button.addEventListener("click", () => fileInput.click())
  button.addEventListener("dragover", (event) => event.preventDefault())
  button.addEventListener("drop", handleDrop)
  fileInput.addEventListener("change", () => startUpload(fileInput.files))
  model.on("msg:custom", handleAcknowledgment)
  el.append(fileInput, button)
}
