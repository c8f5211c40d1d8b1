// Undoes the packing of shot_page.py: shares from 0 to 1, with the largest integer for NaN.
function unpack(text, Integers) {
  const codes = new Integers(Uint8Array.from(atob(text), letter => letter.charCodeAt(0)).buffer);
  const absent = 256 ** Integers.BYTES_PER_ELEMENT - 1;
  return new Float32Array(codes).map(code => (code === absent ? NaN : code / (absent - 1)));
}

const times = data.times;
const extremes = unpack(data.extremes, Uint16Array);
const LOW = 0;
const HIGH = 1;

function extreme(side, row, bin) {
  const [bottom, top] = data.ranges[row];
  return bottom + (top - bottom) * extremes[(side * data.ranges.length + row) * times.length + bin];
}

function withMargin([bottom, top]) {
  const margin = (top - bottom) * 0.06 || Math.abs(top) * 0.1 || 1;
  return [bottom - margin, top + margin];
}

// About `count` round values from `from` to `to`, each with its text.
function ticks(from, to, count) {
  const rough = (to - from) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(multiple => multiple * power >= rough * 0.75);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => {
    const value = Number(((first + index) * step).toPrecision(12));
    const plain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
    return [value, plain ? String(value) : value.toExponential().replace("e+", "e")];
  });
}

// Draws `lines` ({row, colour, opacity}) over a `range` of values, with the bins of `shaded` marked.
function tracePlot(canvas, { lines, range, shaded = [], axes = true }) {
  return painted(canvas, (context, width, height) => {
    const [left, right, top, bottom] = axes ? [58, width - 10, 6, height - 36] : [0, width, 0, height];
    const [low, high] = withMargin(range);
    const x = time => left + ((right - left) * (time - times[0])) / (times.at(-1) - times[0] || 1);
    const y = value => Math.max(-1e5, Math.min(1e5, bottom - ((bottom - top) * (value - low)) / (high - low)));
    if (axes) {
      for (const [value, text] of ticks(low, high, height / 55)) {
        context.fillStyle = colour("rule");
        context.fillRect(left, Math.round(y(value)), right - left, 0.6);
        writeLabel(context, text, left - 6, y(value), "right");
      }
      for (const [time, text] of ticks(times[0], times.at(-1), width / 110)) {
        writeLabel(context, text, x(time), bottom + 13, "center");
        context.fillRect(Math.round(x(time)), bottom, 1, 4);
      }
      writeLabel(context, "time (s)", (left + right) / 2, bottom + 28, "center");
      context.fillRect(left, bottom, right - left, 1);
    }
    context.rect(left, top, right - left, bottom - top);
    context.clip();
    const edge = bin => x((times[Math.max(bin - 1, 0)] + times[Math.min(bin, times.length - 1)]) / 2);
    context.beginPath();
    for (const [first, stop] of shaded) context.rect(edge(first) - 1, top, edge(stop) - edge(first) + 2, bottom - top);
    context.fillStyle = `${colour("incorrect")}1f`;
    context.fill();
    const binsPerPixel = Math.ceil(times.length / (right - left) / devicePixelRatio);
    Object.assign(context, { lineWidth: axes ? 1.3 : 1, lineJoin: "bevel" });
    for (const line of lines) drawBand(context, line, runsOf(line.row, binsPerPixel), x, y);
  });
}

// A channel's stretches without absent samples, each a list of {time, low, high} per pixel.
function runsOf(row, binsPerPixel) {
  const runs = [[]];
  times.forEach((time, bin) => {
    const [run, low, high] = [runs.at(-1), extreme(LOW, row, bin), extreme(HIGH, row, bin)];
    const pixel = run.at(-1);
    if (Number.isNaN(low)) runs.push([]);
    else if (!pixel || bin % binsPerPixel === 0) run.push({ time, low, high });
    else Object.assign(pixel, { low: Math.min(pixel.low, low), high: Math.max(pixel.high, high) });
  });
  return runs.filter(run => run.length);
}

function drawBand(context, { colour, opacity = 1 }, runs, x, y) {
  context.beginPath();
  for (const run of runs) {
    context.moveTo(x(run[0].time) - 0.5, y(run[0].high));
    for (const { time, high } of run) context.lineTo(x(time), y(high));
    for (const { time, low } of run.reverse()) context.lineTo(x(time), y(low));
    context.closePath();
  }
  Object.assign(context, { fillStyle: colour, strokeStyle: colour, globalAlpha: opacity });
  context.fill();
  context.stroke();
}
