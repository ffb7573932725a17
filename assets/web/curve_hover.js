// The body of a Bokeh CustomJSHover: returns one line of text per visible curve, for its sample nearest to the pointer.
// core.plots.hooks passes `curves`, `figure` and `x_label`; Bokeh passes the pointer's position in `special_vars`.

const SIGNIFICANT_DIGITS = 6
const MAX_LISTED_CURVES = 12
const MAX_X_DISTANCE_FRACTION = 0.05 // Of the visible range. A curve that ends further from the pointer is omitted.

const xExtent = figure.x_range.end - figure.x_range.start
const yExtent = figure.y_range.end - figure.y_range.start

function formatNumber(value) {
  const rounded = Number(value.toPrecision(SIGNIFICANT_DIGITS))
  const needsExponent = rounded !== 0 && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e6)
  return needsExponent ? rounded.toExponential() : String(rounded)
}

// A parametric curve has several y per x, so the distance along y counts too.
function findNearestSample({renderer, label, is_parametric}) {
  const {x, y} = renderer.data_source.data
  let nearest = null
  let hasSampleOnLeft = false
  let hasSampleOnRight = false

  for (let index = 0; index < x.length; index++) {
    if (!Number.isFinite(x[index]) || !Number.isFinite(y[index])) {
      continue
    }
    const xDistance = (x[index] - special_vars.x) / xExtent
    const yDistance = (y[index] - special_vars.y) / yExtent
    hasSampleOnLeft ||= xDistance <= MAX_X_DISTANCE_FRACTION
    hasSampleOnRight ||= xDistance >= -MAX_X_DISTANCE_FRACTION

    const distance = Math.hypot(xDistance, is_parametric ? yDistance : 0)
    if (nearest === null || distance < nearest.distance) {
      nearest = {label, x: x[index], y: y[index], distance, yDistance: Math.abs(yDistance)}
    }
  }
  return is_parametric || (hasSampleOnLeft && hasSampleOnRight) ? nearest : null
}

// The heading has the x value, so a line repeats it only if its own differs.
function formatSample({label, x, y}, headingX) {
  const position = x === headingX ? "" : `  (at ${formatNumber(x)})`
  return `${label} = ${formatNumber(y)}${position}`
}

const visibleCurves = curves.filter((curve) => curve.renderer.visible)
const samples = visibleCurves.map(findNearestSample).filter((sample) => sample !== null)
const nearestSamples = samples.toSorted((a, b) => a.yDistance - b.yDistance).slice(0, MAX_LISTED_CURVES)
const listedSamples = samples.filter((sample) => nearestSamples.includes(sample))
if (listedSamples.length === 0) {
  return "No data here"
}

const headingX = listedSamples[0].x
const lines = listedSamples.map((sample) => formatSample(sample, headingX))
return [`${x_label} = ${formatNumber(headingX)}`, ...lines].join("\n")
