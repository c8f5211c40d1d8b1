// Undoes the packing of shot_page.py.
const unpack = (text, Values) => new Values(Uint8Array.from(atob(text), letter => letter.charCodeAt(0)).buffer);

function unpackTraces({ start, size, bins, times, low, high }) {
  const even = (_, bin) => times[0] + (bin && ((times[1] - times[0]) * bin) / (bins - 1));
  const lows = unpack(low, Float32Array);
  times = Array.isArray(times) ? Array.from({ length: bins }, even) : unpack(times, Float64Array);
  return { start, size, bins, times, lows, highs: high ? unpack(high, Float32Array) : lows };
}

function pointsIn({ start, size, bins, times, lows, highs }, row) {
  const point = (time, bin) => ({ time, start: start + bin * size, size, low: lows[row * bins + bin], high: highs[row * bins + bin] });
  return Array.from(times, point);
}

const allTraces = unpackTraces(data.traces);
const closeUps = Map.groupBy(data.closeUps, closeUp => closeUp.row);
const knownPoints = [];

// A channel as finely as the page has it: {time, start, size, low, high} for each bin, where a bin of size 1 is a sample.
function pointsOf(row) {
  const coarseFirst = (closeUps.get(row) ?? []).sort((one, other) => other.size - one.size);
  return (knownPoints[row] ??= coarseFirst.reduce((points, closeUp) => {
    const stop = closeUp.start + closeUp.size * closeUp.bins;
    const finer = pointsIn(unpackTraces(closeUp), 0);
    return [...points.filter(({ start }) => start < closeUp.start), ...finer, ...points.filter(({ start }) => start >= stop)];
  }, pointsIn(allTraces, row)));
}

// The points within a time range, and one beyond each end.
function pointsWithin(row, [from, to]) {
  const points = pointsOf(row);
  const after = points.findIndex(({ time }) => time > to);
  return points.slice(Math.max(0, points.findLastIndex(({ time }) => time < from)), after < 0 ? undefined : after + 1);
}

function rangeWithin(rows, times) {
  const range = [Infinity, -Infinity];
  for (const { low, high } of rows.flatMap(row => pointsWithin(row, times))) {
    if (low < range[0]) range[0] = low;
    if (high > range[1]) range[1] = high;
  }
  return range[0] <= range[1] ? range : [0, 0];
}

function withMargin([bottom, top], share = 0.06) {
  const margin = (top - bottom) * share || (top > bottom ? 0 : Math.abs(top) * 0.1 || 1);
  return [bottom - margin, top + margin];
}

const wholeRecord = withMargin(data.extent, 0);
const timeDecimals = data.step > 0 ? Math.max(0, Math.min(15, 1 - Math.floor(Math.log10(data.step * 1.001)))) : 9;
const timeText = seconds => `${Number(seconds.toFixed(timeDecimals))} s`;

function numberText(value, digits = 7) {
  const rounded = Number(value.toPrecision(digits));
  const ordinary = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6);
  return ordinary ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

function pointNear(row, time) {
  return pointsWithin(row, [time, time]).reduce((one, other) => (Math.abs(other.time - time) < Math.abs(one.time - time) ? other : one));
}

function readout(rows, time) {
  const lines = rows.map(row => {
    const { low, high, size } = pointNear(row, time);
    const value = size === 1 ? numberText(low) : `${numberText(low)} to ${numberText(high)} in ${counted(size, "sample")}`;
    return `${data.channels[row].name}: ${Number.isNaN(low) ? "no sample" : value}`;
  });
  return [timeText(pointNear(rows[0], time).time), ...lines].join("\n");
}

// Draws the `shaded` intervals and the `lines` ({row, colour, opacity}) into a box of device pixels.
function drawTraces(context, { left, top, width, height }, { lines, shaded = [], lineWidth }, times, range) {
  const x = time => left + (width * (time - times[0])) / (times[1] - times[0]);
  const y = value => Math.max(-1e5, Math.min(1e5, top + (height * (range[1] - value)) / (range[1] - range[0])));
  context.save();
  context.clip(new Path2D(`M${left} ${top}h${width}v${height}h${-width}z`));
  for (const [intervals, state] of [[data.unexamined, "unjudged"], [shaded, "incorrect"]]) {
    context.beginPath();
    for (const ends of intervals) {
      const [from, to] = ends.map(time => Math.max(left - 2, Math.min(left + width + 2, x(time))));
      context.rect(from - 1, top, to - from + 2, height);
    }
    context.fillStyle = `${colour(state)}1a`;
    context.fill();
  }
  // Lines of one device pixel are drawn several times as fast as wider ones.
  Object.assign(context, { lineWidth: lineWidth ? lineWidth * devicePixelRatio : 1, lineJoin: "bevel" });
  for (const { row, colour, opacity = 1 } of lines) {
    context.beginPath();
    for (const run of runsOf(pointsWithin(row, times), x)) {
      context.moveTo(run[0].pixel - 0.5, y(run[0].high));
      for (const { pixel, high } of run) context.lineTo(pixel, y(high));
      for (const { pixel, low } of run.reverse()) context.lineTo(pixel, y(low));
      context.closePath();
    }
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, globalAlpha: opacity });
    context.fill();
    context.stroke();
  }
  context.restore();
}

// The stretches without absent samples, each a list of {pixel, low, high} with at most one item per pixel.
function runsOf(points, x) {
  const runs = [[]];
  for (const { time, low, high } of points) {
    const [pixel, last] = [x(time), runs.at(-1).at(-1)];
    if (Number.isNaN(low)) runs.push([]);
    else if (!last || Math.floor(pixel) > Math.floor(last.pixel)) runs.at(-1).push({ pixel, low, high });
    else Object.assign(last, { low: Math.min(last.low, low), high: Math.max(last.high, high) });
  }
  return runs.filter(run => run.length);
}

// Hundreds of plots would hold up the page. Those in sight are drawn at once, and the others a few at a time.
const undrawn = new Map();
const sight = new IntersectionObserver(entries => entries.forEach(entry => entry.isIntersecting && startDrawing(entry.target)));

function startDrawing(node) {
  if (undrawn.has(node)) whenSized(node, undrawn.get(node));
  undrawn.delete(node);
  sight.unobserve(node);
}

function drawSomeMore() {
  [...undrawn.keys()].slice(0, 8).forEach(startDrawing);
  if (undrawn.size) requestAnimationFrame(() => setTimeout(drawSomeMore, 30));
}

function inTurn(node, draw) {
  if (!undrawn.size) setTimeout(drawSomeMore, 500);
  undrawn.set(node, draw);
  sight.observe(node);
  return node;
}

// A plot without axes, of the whole record.
function sketch(content, range) {
  const canvas = element("canvas", {});
  return inTurn(canvas, (width, height) => {
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const box = { left: 0, top: 0, width: canvas.width, height: canvas.height };
    drawTraces(canvas.getContext("2d"), box, content, wholeRecord, withMargin(range));
  });
}

// Plots that zoom together in time.
class Zoom {
  times = wholeRecord;
  #redraws = [];
  #isWhole = () => this.times === wholeRecord;
  #rangeChosenIn = null;
  #buttons = [
    element("button", { onclick: () => this.show(withMargin(this.times, 1.5)) }, "Zoom out"),
    element("button", { onclick: () => this.show(wholeRecord) }, "Whole record"),
  ];
  controls = element("span", { className: "zoom" }, ...this.#buttons);

  constructor() {
    this.show(wholeRecord);
  }

  show([from, to], rangeChosenIn = null) {
    const room = Math.max(0, 2 * data.step - (to - from) / 2);
    const times = [Math.max(from - room, wholeRecord[0]), Math.min(to + room, wholeRecord[1])];
    this.times = times[0] > wholeRecord[0] || times[1] < wholeRecord[1] ? times : wholeRecord;
    this.#rangeChosenIn = rangeChosenIn;
    for (const button of this.#buttons) button.disabled = this.#isWhole() && !rangeChosenIn;
    this.redraw();
  }

  redraw() {
    for (const redraw of this.#redraws) redraw();
  }

  // content() gives {lines, shaded, lineWidth, scaled, range}: the plot opens on `range`, and a zoom fits the rows in `scaled`.
  // describe(time, value) gives the readout.
  plot(content, describe) {
    const node = element("div", { className: "plot" });
    const valueRange = () => {
      if (this.#rangeChosenIn?.node === node) return this.#rangeChosenIn.range;
      const { range, scaled } = content();
      return withMargin((this.#isWhole() && range) || rangeWithin(scaled, this.times));
    };
    const zoomToSelection = chart => {
      const { left, top, width, height } = chart.select;
      chart.setSelect({ width: 0, height: 0 }, false);
      const range = [chart.posToVal(top + height, "y"), chart.posToVal(top, "y")];
      const chosen = height < chart.over.clientHeight - 1 ? { node, range } : null;
      if (width > 2 && height > 2) this.show([chart.posToVal(left, "x"), chart.posToVal(left + width, "x")], chosen);
    };
    const draw = ({ ctx, bbox, scales: { y } }) => drawTraces(ctx, bbox, content(), this.times, [y.min, y.max]);
    const values = (_, ticks) => ticks.map(tick => numberText(tick, 13));
    const axis = { values, stroke: colour("muted"), font: "12px system-ui, sans-serif", gap: 2, ticks: { size: 4, width: 1 } };
    const options = {
      scales: { x: { time: false, range: () => this.times }, y: { range: valueRange } },
      axes: [
        { ...axis, space: 110, size: 22, grid: { show: false }, label: "time (s)", labelSize: 16, labelFont: axis.font },
        { ...axis, size: (_, texts) => Math.max(58, ...(texts ?? []).map(text => 12 + 7.5 * text.length)), grid: { width: 1 } },
      ],
      series: [{}, { paths: () => null, points: { show: false } }],
      legend: { show: false },
      padding: [8, 16, 0, 0],
      cursor: { y: false, points: { show: false }, drag: { x: true, y: true, uni: 30, setScale: false }, bind: { dblclick: () => () => this.show(wholeRecord) } },
      hooks: { setSelect: [zoomToSelection], draw: [draw] },
    };
    // The library draws the axes and follows the pointer. Each line has times of its own, so it is given none.
    const noLines = [wholeRecord, [0, 0]];
    return inTurn(node, (width, height) => {
      if (node.chart) return node.chart.setSize({ width, height });
      const chart = (node.chart = new uPlot({ ...options, width, height }, noLines, node));
      this.#redraws.push(() => chart.setData(noLines));
      withTooltip(chart.over, (x, y) => describe(chart.posToVal(x, "x"), chart.posToVal(y, "y")));
    });
  }
}

// A plot that has left the page would otherwise go on listening to the window.
function removePlots(node) {
  for (const plot of node.querySelectorAll(".plot")) plot.chart?.destroy();
  node.replaceChildren();
}
