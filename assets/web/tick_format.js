// The body of a Bokeh CustomJSTickFormatter: the shortest text of `tick`, such as "5e-7" instead of "5.000e-7".

const SIGNIFICANT_DIGITS = 12
const ROUNDING_ERROR_FRACTION = 1e-9 // Of the largest tick.

const largestMagnitude = Math.max(...ticks.map(Math.abs))
if (Math.abs(tick) <= ROUNDING_ERROR_FRACTION * largestMagnitude) {
  return "0"
}

const rounded = Number(tick.toPrecision(SIGNIFICANT_DIGITS))
const needsExponent = largestMagnitude < 1e-3 || largestMagnitude >= 1e5
return needsExponent ? rounded.toExponential().replace("e+", "e") : String(rounded)
