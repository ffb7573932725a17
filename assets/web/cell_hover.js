// The body of a Bokeh CustomJSHover: returns the center of the heatmap's cell at the coordinate `value`.
// core.plots.hooks passes the data `source`. The tooltip's `format` is the axis, "x" or "y".

const SIGNIFICANT_DIGITS = 9

const [rowCount, columnCount] = source.data.image[0].shape
const start = source.data[format][0]
const cellSize = format === "x" ? source.data.dw[0] / columnCount : source.data.dh[0] / rowCount
const center = start + cellSize * (Math.floor((value - start) / cellSize) + 0.5)

const isZero = Math.abs(center) < cellSize * 10 ** -SIGNIFICANT_DIGITS
return isZero ? "0" : String(Number(center.toPrecision(SIGNIFICANT_DIGITS)))
