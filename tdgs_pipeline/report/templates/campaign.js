const VERDICTS = { c: "correct", i: "incorrect", m: "missing", u: "unjudged" };
const SHOTS_PER_MAP = 1000;
const SHOTS_BESIDE_TABLE = 60;
const isFlagged = letter => letter === "i" || letter === "m";
const fileName = entry => entry.file.split(/[\\/]/).at(-1);
const cell = (className, ...children) => element("td", { className }, ...children);

for (const diagnostic of data.diagnostics) diagnostic.entries = [];
for (const layout of data.layouts) {
  const diagnostic = data.diagnostics[layout.diagnostic];
  Object.assign(layout, { array: diagnostic.array, names: layout.rows.map(row => diagnostic.names[row]) });
  [layout.key] = reviewKeys(layout);
}
for (const entry of data.entries) {
  entry.layout = data.layouts[entry.layout];
  entry.keys = [entry.layout.key, reviewKeys(entry)[1]];
  data.diagnostics[entry.layout.diagnostic].entries.push(entry);
}
const largestFirst = [...data.diagnostics].sort((one, other) => other.entries.length - one.entries.length);
const review = new Review("", showCampaign);

// An entry's `letters` are its verdicts, with a person's overrulings in their place.
function applyReview(entry) {
  const [labels, own] = [review.labels(entry.keys), labelsOfVerdicts(entry.verdicts)];
  entry.overruled = labels && [...labels].filter((letter, channel) => letter !== own[channel]).length;
  entry.letters = entry.overruled
    ? entry.verdicts.replace(/./g, (verdict, channel) => (labels[channel] === own[channel] ? verdict : labels[channel]))
    : entry.verdicts;
  entry.flagged = entry.layout.names.filter((_, channel) => isFlagged(entry.letters[channel]));
}

function finding(entry, channel) {
  const letter = entry.letters[channel];
  if (letter !== entry.verdicts[channel]) return `overruled as ${LABELS[letter]}`;
  return entry.faults[channel] ?? VERDICTS[letter];
}

function healthMap(names, entries) {
  const rowHeight = Math.max(1, Math.min(18, Math.round(640 / names.length)));
  const bottom = rowHeight * names.length + 6;
  const left = 14 + 7 * Math.min(20, Math.max(...names.map(name => name.length)));
  const canvas = element("canvas", { style: `height: ${bottom + 40}px`, role: "img", ariaLabel: "Health map" });
  const columnWidth = () => Math.min(60, (canvas.clientWidth - left - 24) / entries.length);
  painted(canvas, context => {
    const colours = { c: `${colour("correct")}33`, i: colour("incorrect"), m: colour("missing"), u: colour("unjudged") };
    const step = columnWidth();
    const edge = column => Math.round(left + column * step);
    const [gapX, gapY] = [step > 6 ? 1 : 0, rowHeight > 6 ? 1 : 0];
    entries.forEach((entry, column) => {
      const width = Math.max(1, edge(column + 1) - edge(column) - gapX);
      const { letters, layout: { rows } } = entry;
      for (let first = 0, stop = 1; first < rows.length; first = stop++) {
        while (!gapY && letters[stop] === letters[first] && rows[stop] === rows[stop - 1] + 1) stop++;
        context.fillStyle = colours[letters[first]];
        context.fillRect(edge(column), 6 + rows[first] * rowHeight, width, (stop - first) * rowHeight - gapY);
      }
    });
    for (let row = 0; row < names.length; row += Math.ceil(14 / rowHeight)) {
      writeLabel(context, shortened(names[row], 20), left - 6, 6 + (row + 0.5) * rowHeight, "right");
    }
    const labelWidth = 16 + Math.max(...entries.map(entry => context.measureText(shortened(entry.shot, 16)).width));
    for (let column = 0; column < entries.length; column += Math.ceil(labelWidth / step)) {
      writeLabel(context, shortened(entries[column].shot, 16), left + (column + 0.5) * step, bottom + 13, "center");
    }
    writeLabel(context, "shot", left + (entries.length * step) / 2, bottom + 30, "center");
  });
  const cellAt = (x, y) => {
    const entry = entries[Math.floor((x - left) / columnWidth())];
    const channel = entry?.layout.rows.indexOf(Math.floor((y - 6) / rowHeight));
    return channel >= 0 ? { entry, channel } : {};
  };
  withTooltip(canvas, (x, y) => {
    const { entry, channel } = cellAt(x, y);
    return entry ? `Shot ${entry.shot} (${fileName(entry)})\n${entry.layout.names[channel]}: ${finding(entry, channel)}` : "";
  });
  canvas.onclick = event => {
    const { entry, channel } = cellAt(event.offsetX, event.offsetY);
    if (entry) location.href = review.carriedTo(`${entry.link}?channel=${channel + 1}`);
  };
  return canvas;
}

// The map, with a choice of range when there are more shots than pixels.
function pagedMap({ names, entries }) {
  const holder = element("div", {});
  const ranges = element("select", { ariaLabel: "Shots on the map", hidden: entries.length <= SHOTS_PER_MAP });
  const from = first => entries.slice(first, first + SHOTS_PER_MAP);
  for (let first = 0; first < entries.length; first += SHOTS_PER_MAP) {
    ranges.add(new Option(`Shots ${entries[first].shot} to ${from(first).at(-1).shot}`, first));
  }
  ranges.onchange = () => holder.replaceChildren(healthMap(names, from(Number(ranges.value))));
  ranges.onchange();
  return element("div", {}, ranges, holder);
}

// The channels that were ever flagged, the most often first.
function failingChannels({ names, entries }) {
  const tallies = names.map(name => ({ name, present: 0, flagged: 0, findings: new Map() }));
  for (const entry of entries) {
    entry.layout.rows.forEach((row, channel) => {
      const tally = tallies[row];
      tally.present++;
      if (!isFlagged(entry.letters[channel])) return;
      const found = finding(entry, channel);
      tally.findings.set(found, (tally.findings.get(found) ?? 0) + 1);
      Object.assign(tally, { flagged: tally.flagged + 1, latest: entry, channel });
    });
  }
  return tallies.filter(tally => tally.flagged).sort((one, other) => other.flagged - one.flagged);
}

function failingRow({ name, present, flagged, findings, latest, channel }) {
  const commonest = [...findings].sort((one, other) => other[1] - one[1]).slice(0, 3);
  return element(
    "tr",
    {},
    cell("", name),
    cell("number", `${flagged} of ${present}`),
    cell("share", element("div", { style: `width: ${(100 * flagged) / present}%` })),
    cell("", commonest.map(([found, count]) => `${found} (${count})`).join(", ")),
    cell("", element("a", { href: `${latest.link}?channel=${channel + 1}` }, latest.shot)),
  );
}

function diagnosticCard(diagnostic) {
  const { array, names, entries } = diagnostic;
  const failing = failingChannels(diagnostic);
  const headings = ["Fails most", "Shots flagged", "", "Findings", "Latest shot"];
  const head = element("tr", {}, ...headings.map((text, index) => element("th", { className: index === 1 ? "number" : "" }, text)));
  const body = element("tbody", { className: "failing" });
  const table = element("table", { hidden: !failing.length }, element("thead", {}, head), body);
  const legend = Object.values(VERDICTS).map(verdict => element("span", { className: `key ${verdict}` }, verdict));
  const size = `${counted(names.length, "channel")} in ${counted(entries.length, "shot")}`;
  const card = element(
    "section",
    { className: "card health" },
    element("h2", {}, `${array} · ${names[0]} to ${names.at(-1)}`),
    element("p", { className: "note" }, ...(entries.length > 1 ? legend : []), size),
    element(
      "div",
      { className: entries.length <= SHOTS_BESIDE_TABLE ? "columns" : "" },
      ...(entries.length > 1 ? [pagedMap(diagnostic)] : []),
      element("div", {}, table),
    ),
  );
  showInPages(body, failing, failingRow, 15, table);
  return card;
}

function shotRow(entry) {
  const { shot, link, layout, flagged, overruled } = entry;
  return element(
    "tr",
    {},
    cell("", element("a", { href: link }, shot || "open")),
    cell("", layout.array),
    cell("", element("span", { title: entry.file }, fileName(entry))),
    cell("number", `${flagged.length} of ${layout.rows.length}`),
    cell("", flagged.slice(0, 6).join(", "), flagged.length > 6 ? ", …" : ""),
    cell("", overruled === null ? "" : overruled ? `${overruled} overruled` : "confirmed"),
  );
}

function showShots() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const entries = data.entries.filter(entry =>
    [entry.shot, fileName(entry), entry.layout.array, ...entry.flagged].some(text => text.toLowerCase().includes(wanted)),
  );
  if (byId("worst-first").checked) entries.sort((one, other) => other.flagged.length - one.flagged.length);
  showInPages(byId("shots"), entries, shotRow, 100, byId("shots").parentNode);
}

function showCampaign() {
  data.entries.forEach(applyReview);
  showInPages(byId("diagnostics"), largestFirst, diagnosticCard, 20);
  showShots();
}

byId("filter").oninput = byId("worst-first").onchange = showShots;
