const SHOTS_PER_MAP = 1000;
const [SMALLEST_CELL, WIDEST_CELL, TALLEST_CELL] = [3, 48, 18];
// Cells are whole pixels of the screen, and large enough to hit. A map that needs more room scrolls.
const cellSize = (room, most) =>
  Math.max(Math.ceil(SMALLEST_CELL * devicePixelRatio), Math.floor(Math.min(room, most) * devicePixelRatio)) / devicePixelRatio;
const cell = (className, ...children) => element("td", { className }, ...children);
const isUnjudged = array => Boolean(array.reason) || !/[ci]/.test(array.verdicts);
const whyUnjudged = array => array.reason ?? (array.verdicts.includes("u") ? "no cause was recorded" : "every channel is missing");

// An instrument's map has a row for each name, and for each repeat of a name within an array.
const byNumber = [];
for (const layout of data.layouts) {
  const { names, rowOf } = (byNumber[layout.instrument] ??= { names: [], arrays: [], rowOf: new Map() });
  const repeats = new Map();
  layout.rows = layout.names.map(name => {
    const key = `${repeats.set(name, (repeats.get(name) ?? 0) + 1).get(name)} ${name}`;
    if (!rowOf.has(key)) rowOf.set(key, names.push(name) - 1);
    return rowOf.get(key);
  });
}
for (const array of data.arrays) {
  const { instrument, rows, names } = data.layouts[array.layout];
  byNumber[instrument].arrays.push(Object.assign(array, { rows, names }));
}
const latestFirst = data.arrays.toReversed();
const shotPlaces = new Map(latestFirst.map((array, place) => [array.shot, place]));
const recency = instrument => shotPlaces.get(instrument.arrays.at(-1).shot);
const instruments = byNumber.toSorted((one, other) => recency(one) - recency(other) || other.arrays.length - one.arrays.length);
const review = new Review(data.arrays, { fileName: "labels.csv", scope: "every shot in this campaign", onChange: showCampaign });

const pageOf = (array, channel) => (channel === undefined ? array.link : `${array.link}?channel=${channel + 1}`);

function shotLink(array, channel) {
  const text = array.shot || fileName(array.file);
  if (array.link) return element("a", { href: pageOf(array, channel), shot: array.shot }, text);
  return element("span", { title: "This shot has no page" }, text);
}

function finding(array, channel) {
  const verdict = array.faults[channel] ?? STATES[array.verdicts[channel]];
  return reviewNote(array, channel) || `${verdict} ${BASES[array.basis[channel]] ?? ""}`.trim();
}

function table(className, headings, items, cellsOf, size) {
  const head = element("tr", {}, ...headings.map(text => element("th", {}, text)));
  const body = element("tbody", { className });
  const scroller = element("div", { className: "scrolls" }, element("table", {}, element("thead", {}, head), body));
  const holder = element("div", { hidden: !items.length }, scroller);
  showInPages(body, items, item => element("tr", {}, ...cellsOf(item)), size, scroller);
  return holder;
}

function healthMap(names, arrays) {
  const shades = Object.fromEntries(Object.entries(STATES).map(([letter, word]) => [letter, [...rgb(word), letter === "c" ? 51 : 255]]));
  const canvas = cellCanvas(arrays.length, names.length, set =>
    arrays.forEach(({ rows, letters }, column) => rows.forEach((row, channel) => set(column, row, shades[letters[channel]]))),
  );
  let [width, height] = [0, cellSize(620 / names.length, TALLEST_CELL)];
  const every = (items, step) => [...items.keys()].filter(index => index % step === 0);
  const rowLabels = every(names, Math.ceil(15 / height)).map(row => axisLabel(names[row], "top", (row + 0.5) / names.length));
  const nameLabels = element("div", { className: "row-labels" }, ...rowLabels);
  const [marker, shotLabels] = [element("div", { className: "marker" }), element("div", { className: "column-labels" })];
  const link = element("a", { className: "cell-link", draggable: false, tabIndex: -1 }, canvas, marker);
  const sheet = element("div", { className: "sheet" }, link, shotLabels);
  const scroller = element("div", { className: "scrolls from-right" }, sheet);
  const map = element(
    "div",
    { className: "map", role: "img", ariaLabel: "Health map", style: `--name-letters: ${Math.max(...names.map(name => name.length))}` },
    nameLabels,
    scroller,
  );
  const hint = element("span", { className: "note" }, "Scroll the map sideways for earlier shots.");
  whenSized(map.appendChild(element("div", { className: "gauge" })), room => {
    [width, height] = [cellSize(room / arrays.length, WIDEST_CELL), cellSize(height + 0.01, TALLEST_CELL)];
    link.style.height = nameLabels.style.height = `${height * names.length}px`;
    hint.hidden = width * arrays.length <= room;
    const [gapX, gapY] = [width, height].map(size => (size > 6 ? 1 : 0));
    sheet.style = `width: ${width * arrays.length}px; --width: ${width}px; --height: ${height}px; --gap-x: ${gapX}px; --gap-y: ${gapY}px`;
    const letters = Math.min(20, Math.max(...arrays.map(({ shot }) => shot.length)));
    const fromLatest = every(arrays, Math.ceil((14 + 8 * letters) / width)).map(index => arrays.length - 1 - index);
    const fits = column => column === arrays.length - 1 || (column + 1) * width >= 8 * letters;
    shotLabels.replaceChildren(...fromLatest.filter(fits).map(column => axisLabel(arrays[column].shot, "right", 1 - (column + 1) / arrays.length)));
  });
  withTooltip(link, (x, y) => {
    const [column, row] = [Math.floor(x / width), Math.floor(y / height)];
    const array = arrays[column];
    const channel = array?.rows.indexOf(row) ?? -1;
    marker.style = `left: ${column * width}px; top: ${row * height}px`;
    if (channel >= 0 && array.link) Object.assign(link, { href: pageOf(array, channel), shot: array.shot });
    else link.removeAttribute("href");
    if (channel < 0) return "";
    const lines = [`Shot ${array.shot} (${fileName(array.file)})`, `${array.names[channel]}: ${finding(array, channel)}`];
    return [...lines, array.reason, !array.link && "This shot has no page."].filter(Boolean).join("\n");
  });
  return element("div", {}, hint, map);
}

// The map of the latest shots, with a choice of earlier ranges.
function pagedMap(instrument) {
  const { names, arrays } = instrument;
  const holder = element("div", {});
  const ranges = element("select", { ariaLabel: "Shots on the map", hidden: arrays.length <= SHOTS_PER_MAP });
  const upTo = stop => arrays.slice(Math.max(0, stop - SHOTS_PER_MAP), stop);
  for (let stop = arrays.length; stop > 0; stop -= SHOTS_PER_MAP) {
    ranges.add(new Option(`Shots ${upTo(stop)[0].shot} to ${arrays[stop - 1].shot}`, stop, false, stop === instrument.stop));
  }
  ranges.onchange = () => holder.replaceChildren(healthMap(names, upTo((instrument.stop = Number(ranges.value)))));
  ranges.onchange();
  const legend = Object.values(STATES).map(word => element("span", { className: `key ${word}` }, word));
  return element("div", {}, element("p", { className: "note" }, ...legend, ranges), holder);
}

// The events, latest first, and the channels that were ever flagged, first those that still are. Both follow the review.
function courseOf({ names, arrays }) {
  const events = [];
  const tallies = names.map(name => ({ name, judged: 0, flagged: 0, findings: new Map() }));
  arrays.forEach((array, column) =>
    array.rows.forEach((row, channel) => {
      const [tally, letter] = [tallies[row], array.letters[channel]];
      if (letter !== "c" && !isFlagged(letter)) return;
      tally.judged++;
      if (isFlagged(letter) !== Boolean(tally.since)) events.push({ array, channel, column, broke: !tally.since });
      if (letter === "c") return void (tally.since = undefined);
      const [found, place] = [finding(array, channel), { array, channel, column }];
      tally.findings.set(found, (tally.findings.get(found) ?? 0) + 1);
      Object.assign(tally, { flagged: tally.flagged + 1, first: tally.first ?? place, since: tally.since ?? place, latest: place });
    }),
  );
  const rank = ({ since, latest }) => (since ? arrays.length + since.column : latest.column);
  const faulty = tallies.filter(tally => tally.flagged).sort((one, other) => rank(other) - rank(one));
  return { events: events.sort((one, other) => other.column - one.column), faulty };
}

function faultyChannelCells({ name, judged, flagged, findings, first, since, latest }) {
  const commonest = [...findings].sort((one, other) => other[1] - one[1]).slice(0, 3);
  const link = ({ array, channel }) => shotLink(array, channel);
  return [
    cell("name", name),
    since ? cell("incorrect state", "faulty since ", link(since)) : cell("", "last faulty in ", link(latest)),
    cell("", link(first)),
    cell("count", `${flagged} of ${judged}`),
    cell("text", commonest.map(([found, count]) => `${found} (${count})`).join(", ")),
  ];
}

function eventCells({ array, channel, broke }) {
  return [
    cell("", shotLink(array, channel)),
    cell("name", array.names[channel]),
    cell(`state ${broke ? "incorrect" : "correct"}`, broke ? "broke" : "recovered"),
    cell("text", broke ? finding(array, channel) : reviewNote(array, channel)),
  ];
}

function instrumentCard(instrument) {
  const { names, arrays } = instrument;
  const { events, faulty } = courseOf(instrument);
  const latest = arrays.at(-1);
  const state = isUnjudged(latest) ? "is unjudged" : `has ${counted(flaggedIn(latest).length, "flagged channel")}`;
  const lists = [
    table("events", ["Shot", "Channel", "Event", "Finding"], events, eventCells, 10),
    table("faulty", ["Channel", "State", "First faulty shot", "Shots flagged", "Findings"], faulty, faultyChannelCells, Math.min(40, Math.max(10, flaggedIn(latest).length))),
  ];
  return element(
    "section",
    { className: "card health" },
    element("h2", {}, `${latest.array} · ${names[0]} to ${names.at(-1)}`),
    element("p", { className: "note size" }, `${counted(names.length, "channel")} in ${counted(arrays.length, "shot")}. The latest, `, shotLink(latest), ` in ${latest.file}, ${state}.`),
    element("div", { className: "lists" }, ...lists),
    ...(arrays.length > 1 ? [pagedMap(instrument)] : []),
  );
}

function flaggedIn({ names, letters }) {
  return names.filter((_, channel) => isFlagged(letters[channel]));
}

function shotRow(array) {
  const { flagged, letters, checked, decided, overruled, differing } = array;
  const unjudged = countOf(letters, "u");
  const listed = phrases(...flagged.slice(0, 6), flagged.length > 6 && "…");
  const doubt = isUnjudged(array) ? `unjudged: ${whyUnjudged(array)}` : unjudged ? `${unjudged} unjudged` : "";
  return element(
    "tr",
    {},
    cell("", shotLink(array), array.link ? "" : " (no page)"),
    cell("name", array.array),
    cell("name", element("span", { title: array.file }, fileName(array.file))),
    cell("number", isUnjudged(array) && !flagged.length ? "–" : `${flagged.length} of ${letters.length - unjudged}`),
    cell("text", listed, element("div", { className: "doubt" }, doubt)),
    cell("", phrases(checked && "checked", overruled && `${overruled} overruled`, decided > overruled && `${decided - overruled} confirmed`, differing.length && `${differing.length} against the verdict`)),
  );
}

function showShots() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const arrays = latestFirst.filter(array =>
    [array.shot, fileName(array.file), array.array, ...array.flagged].some(text => text.toLowerCase().includes(wanted)),
  );
  if (byId("worst-first").checked) arrays.sort((one, other) => other.flagged.length - one.flagged.length);
  showInPages(byId("shots"), arrays, shotRow, 100, byId("shots").closest(".scrolls"));
  byId("all-shots").hidden = !data.arrays.length;
}

const leftOut = state => data.leftOut.filter(input => input.state === state).reverse();

function showInputsWithoutVerdicts() {
  const card = (id, heading, headings, items, cellsOf) =>
    element("section", { className: "card", id, hidden: !items.length }, element("h2", {}, heading), table("", headings, items, cellsOf, 5));
  const inputCells = ({ file, cause }) => [cell("name", file), cell("text", cause)];
  const unjudgedCells = array => [cell("", shotLink(array)), cell("name", array.array), cell("name", array.file), cell("text", whyUnjudged(array))];
  const [failed, skipped, unjudged] = [leftOut("failed"), leftOut("skipped"), latestFirst.filter(isUnjudged)];
  byId("problems").append(
    card("failed", `${counted(failed.length, "input")} failed`, ["File", "Cause"], failed, inputCells),
    card("unjudged", `${counted(unjudged.length, "array")} unjudged`, ["Shot", "Array", "File", "Cause"], unjudged, unjudgedCells),
  );
  byId("skipped").replaceWith(card("skipped", `${counted(skipped.length, "file")} skipped`, ["File", "Cause"], skipped, inputCells));
  const withoutPage = data.arrays.filter(array => !array.link).length;
  Object.assign(byId("without-page"), {
    hidden: !withoutPage,
    textContent: `No page of traces for ${counted(withoutPage, "array")}. The verdicts are shown here; for the pages, clean those shots again with --report.`,
  });
}

function showCampaign() {
  for (const array of data.arrays) array.flagged = flaggedIn(array);
  const shots = [[shotPlaces.size, shotPlaces.size === 1 ? "shot" : "shots"]];
  showTiles(data.arrays.map(array => array.letters), shots, ["failed", "skipped"].map(state => [leftOut(state).length, state]));
  showInPages(byId("instruments"), instruments, instrumentCard, 20);
  showShots();
}

byId("filter").oninput = byId("worst-first").onchange = showShots;
showInputsWithoutVerdicts();
review.refresh();
