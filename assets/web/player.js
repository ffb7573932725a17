// The view of dashboard.pages.rollouts.player.Player.
// It modifies the plots' arrays in place, which Bokeh draws but never sends to the server.

const MIN_FRAMES_PER_SECOND = 40
const MAX_DURATION_SECONDS = 12
// The significant digits of the clock, beyond those that tell two frames apart.
const EXTRA_CLOCK_DIGITS = 2
const SIDES = ["a", "b"]
const TEMPLATE = `
  <div class="player">
    <button class="primary" title="Move the time cursor over every plot.">Play</button>
    <input type="range" aria-label="Time cursor" min="0" value="0">
    <output></output>
  </div>`

function formatTime(frameIndex, {t_start: startTime, frame_spacing: frameSpacing, frame_count: frameCount}) {
  const maxStepCount = Math.abs(startTime) / frameSpacing + frameCount
  const digitCount = Math.ceil(Math.log10(maxStepCount)) + EXTRA_CLOCK_DIGITS
  const time = startTime + frameIndex * frameSpacing
  const isZero = Math.abs(time) < frameSpacing * 10 ** -digitCount
  return isZero ? "0" : String(Number(time.toPrecision(digitCount)))
}

export function render({model, el, view}) {
  el.innerHTML = TEMPLATE
  const button = el.querySelector("button")
  const slider = el.querySelector("input")
  const timeOutput = el.querySelector("output")

  const modelCache = new Map()
  let animationRequestId = null
  // The cursor keeps this time when the frames change, such as from downsampled ones to all.
  let leadTime = model.lead_time

  function getModel(name) {
    if (!modelCache.has(name)) {
      // The document keeps a replaced figure for a while, under the same name.
      const models = [...view.model.document?.all_models ?? []]
      modelCache.set(name, models.findLast((candidate) => candidate.name === name))
    }
    return modelCache.get(name)
  }

  function updateTime(frameIndex) {
    const timeline = model.timeline
    const frameLeadTime = frameIndex * timeline.frame_spacing
    const label = `t = ${formatTime(frameIndex, timeline)}`
    timeOutput.textContent = label
    slider.ariaValueText = label
    moveCursors(timeline.time_plots, timeline.t_start + frameLeadTime)
    moveCursors(timeline.lead_time_plots, frameLeadTime)
  }

  function moveCursors(plotNames, location) {
    for (const plotName of plotNames) {
      getModel(`${plotName}-cursor`)?.setv({location}, {sync: false})
    }
  }

  // Each line of the profile is one column of a heatmap of shape (points, frames).
  function updateProfile(frameIndex) {
    const frameCount = model.timeline.frame_count
    for (const [lineIndex, plotName] of model.timeline.profile_heatmaps.entries()) {
      const image = getModel(`${plotName}-image`)?.data.image[0]
      const source = getModel(`profile-curve-${lineIndex}`)
      if (!image || !source) {
        continue
      }
      const values = source.data.y
      for (let pointIndex = 0; pointIndex < values.length; pointIndex++) {
        values[pointIndex] = image[pointIndex * frameCount + frameIndex]
      }
      source.change.emit()
    }
  }

  function updateWaveletHeatmap(side, frameIndex) {
    const source = getModel(`wavelets-${side}-image`)
    const image = source?.data.image[0]
    if (!image) {
      return
    }
    const magnitudes = new Float32Array(model[`wavelets_${side}`])
    const start = frameIndex * image.length
    image.set(magnitudes.subarray(start, start + image.length))
    source.change.emit()
  }

  function showCurrentFrame() {
    const {frame_count: frameCount, frame_spacing: frameSpacing} = model.timeline
    button.disabled = !frameCount
    slider.disabled = !frameCount
    if (!frameCount) {
      timeOutput.textContent = ""
      return
    }

    slider.max = frameCount - 1
    slider.value = Math.round(leadTime / frameSpacing)
    const frameIndex = slider.valueAsNumber
    updateTime(frameIndex)
    updateProfile(frameIndex)
    for (const side of SIDES) {
      updateWaveletHeatmap(side, frameIndex)
    }
  }

  function redraw() {
    modelCache.clear()
    showCurrentFrame()
  }

  function stopAnimation() {
    cancelAnimationFrame(animationRequestId)
    animationRequestId = null
    button.textContent = "Play"
  }

  function sendLeadTime() {
    model.lead_time = leadTime
  }

  function pause() {
    stopAnimation()
    sendLeadTime()
  }

  function play() {
    if (slider.valueAsNumber === Number(slider.max)) {
      leadTime = 0
    }
    let previousMilliseconds = performance.now()

    function advanceFrame() {
      animationRequestId = requestAnimationFrame(advanceFrame)
      const {frame_count: frameCount, frame_spacing: frameSpacing} = model.timeline
      const framesPerSecond = Math.max(MIN_FRAMES_PER_SECOND, frameCount / MAX_DURATION_SECONDS)
      const milliseconds = performance.now()
      leadTime += frameSpacing * framesPerSecond * (milliseconds - previousMilliseconds) / 1000
      previousMilliseconds = milliseconds

      const frameIndex = Math.round(leadTime / frameSpacing)
      if (frameIndex !== slider.valueAsNumber) {
        showCurrentFrame()
      }
      if (frameIndex >= frameCount - 1) {
        pause()
      }
    }

    button.textContent = "Pause"
    advanceFrame()
  }

  function togglePlayback() {
    if (animationRequestId === null) {
      play()
    } else {
      pause()
    }
  }

  function handleSeek() {
    stopAnimation()
    leadTime = slider.valueAsNumber * model.timeline.frame_spacing
    showCurrentFrame()
  }

  button.addEventListener("click", togglePlayback)
  slider.addEventListener("input", handleSeek)
  slider.addEventListener("change", sendLeadTime)
  // The plots' data arrives in the same message as `version`, so the update waits until all of it is applied.
  model.on("version", () => setTimeout(redraw))
  model.on("remove", stopAnimation)
  setTimeout(redraw)
}
