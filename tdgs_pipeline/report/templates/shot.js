const channels = data.channels;
const rows = [...channels.keys()];
const array = {
  shot: data.shot,
  array: data.array,
  file: data.file,
  verdicts: data.verdicts,
  names: channels.map(channel => channel.name),
  checksums: document.querySelector("meta[name=tdgs-checksums]").content,
};
const review = new Review([array], {
  fileName: `labels-${data.shot.replace(/[^\w.-]+/g, "_") || "shot"}.csv`,
  scope: "this shot",
  onChange: showReview,
});
const stateOf = row => STATES[array.letters[row]];
const having = letters => rows.filter(row => letters.includes(array.letters[row]));
const shadedIn = row => channels[row].findings.flatMap(finding => finding.intervals);
const once = (make, made = []) => row => (made[row] ??= make(row));
const LISTED_INTERVALS = 3;
const MOST_RELEVANT_FIRST = {
  channel: () => 0,
  score: row => -(channels[row].score ?? -1),
  limit: row => Math.abs((channels[row].score ?? Infinity) - data.scoreLimit),
};

function orderedRows() {
  const rank = MOST_RELEVANT_FIRST[byId("order").value];
  return rows.toSorted((one, other) => rank(one) - rank(other) || one - other);
}

// With enough digits to tell it from the limit.
function scoreText(row) {
  const { score } = channels[row];
  return score === null ? "" : score.toFixed(Math.abs(score - data.scoreLimit) < 0.001 ? 6 : 3);
}

function verdictText(row) {
  return channels[row].findings.map(finding => finding.fault).join(", ") || STATES[array.verdicts[row]];
}

function choices(row) {
  const decide = (label, text, className) => element("button", { className, value: label, onclick: () => review.decide(array, row, label) }, text);
  const buttons = [..."ci?"].map(label => decide(label, STATES[label], STATES[label]));
  const undo = decide("-", "undo", "undo");
  const node = element("span", { className: "choices" }, element("span", { className: "note" }, "Your label:"), ...buttons, undo);
  node.follow = () => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === array.labels[row]?.label);
    undo.disabled = !array.labels[row]?.decided;
  };
  return node;
}

function findingLine({ fault, partner, count, intervals }, zoom) {
  const around = (text, from, to, title) => {
    const reach = Math.max((to - from) / 3, (from === to ? 100 : 12) * data.step);
    return element("button", { title, onclick: () => zoom.show([from - reach, to + reach]) }, text);
  };
  const interval = ([from, to]) =>
    element(
      "span",
      { className: "interval" },
      around(from, +from, +from, "Zoom to the start"),
      around("to", +from, +to, "Zoom to the interval"),
      around(`${to} s`, +to, +to, "Zoom to the end"),
    );
  const name = partner === null ? fault : `${fault} ${fault === "swapped" ? "with" : "of"} ${array.names[partner]}`;
  const line = element("div", { className: "finding" }, element("b", {}, name), " ", ...intervals.slice(0, LISTED_INTERVALS).map(interval));
  const joined = count > intervals.length ? `, joined into ${intervals.length}` : "";
  const rest = element("button", { className: "rest" }, `all ${counted(count, "interval")}${joined}`);
  rest.onclick = () => rest.replaceWith(...intervals.slice(LISTED_INTERVALS).map(interval));
  if (count > LISTED_INTERVALS) line.append(rest);
  return line;
}

// A channel alone, and among its closest partners or beside the `chosen` one.
function comparison(row, chosen) {
  const { name, score, basis, event, findings, sharedRange } = channels[row];
  const partners = chosen === undefined ? channels[row].partners : [chosen];
  const partnerLines = partners.map((partner, rank) => ({ row: partner, colour: colour(`partner-${rank}`), opacity: 0.85 }));
  // The blue of a correct channel would be lost among its partners.
  const line = () => ({ row, colour: colour(array.letters[row] === "c" ? "ink" : stateOf(row)), opacity: 0.85 });
  const [zoom, shaded, labels] = [new Zoom(), shadedIn(row), choices(row)];
  const [state, legend] = [element("span", { className: "state" }), element("span", { className: "note" })];
  const facts = phrases(score !== null && `score ${scoreText(row)} (limit ${data.scoreLimit})`, event && `${event} in this shot`);
  const node = element(
    "article",
    {},
    element("div", { className: "beside wide" }, element("div", {}, element("h3", {}, name), state, element("span", { className: "note" }, facts)), labels),
    element("div", { className: "beside" }, element("div", { className: "findings" }, ...findings.map(finding => findingLine(finding, zoom))), zoom.controls),
    legend,
    zoom.plot(() => ({ lines: [line()], shaded, lineWidth: 1.3, scaled: [row] }), time => readout([row], time)),
    zoom.plot(
      () => ({ lines: [...partnerLines.toReversed(), line()], shaded, lineWidth: 1.3, scaled: [row, ...partners], range: chosen === undefined && sharedRange }),
      time => readout([row, ...partners], time),
    ),
  );
  node.follow = () => {
    labels.follow();
    state.textContent = phrases(`${STATES[array.verdicts[row]]} ${BASES[basis] ?? ""}`.trim(), reviewNote(array, row));
    if (node.className === `comparison ${stateOf(row)}`) return;
    node.className = `comparison ${stateOf(row)}`;
    legend.replaceChildren(...[line(), ...partnerLines].map(each => element("span", { className: "key", style: `--key: ${each.colour}` }, array.names[each.row])));
    zoom.redraw();
  };
  node.follow();
  return node;
}

function lookCloser(row, chosen) {
  const order = orderedRows();
  const place = order.indexOf(row);
  removePlots(byId("closer-content"));
  byId("closer-content").append(comparison(row, chosen));
  byId("place").textContent = `${place + 1} of ${rows.length}, ${byId("order").selectedOptions[0].text}`;
  for (const [id, step] of [["previous", -1], ["next", 1]]) byId(id).onclick = () => lookCloser(order.at((place + step) % rows.length));
  if (!byId("closer").open) byId("closer").showModal();
}

function thumbnail(row) {
  const { name, partners, thumbnailRange, basis } = channels[row];
  const [badge, picture] = [element("b", {}), element("div", {})];
  const node = element(
    "button",
    { title: `${name}: ${verdictText(row)} ${BASES[basis] ?? ""}`, onclick: () => lookCloser(row) },
    element("div", {}, element("span", { className: "name" }, element("bdi", {}, name)), element("span", { className: "score" }, scoreText(row))),
    picture,
    badge,
  );
  node.follow = () => {
    const className = `thumbnail ${stateOf(row)}${reviewNote(array, row) && " overruled"}`;
    const verdict = array.verdicts[row] === "c" ? "" : verdictText(row);
    badge.textContent = reviewNote(array, row) || phrases(verdict, basis in BASES && basis, array.labels[row]?.decided && "✓");
    if (node.className === className) return;
    node.className = className;
    const lines = [...partners.map(partner => ({ row: partner, colour: colour("partner-grey") })), { row, colour: colour(stateOf(row)) }];
    picture.replaceChildren(sketch({ lines, shaded: shadedIn(row) }, thumbnailRange));
  };
  node.follow();
  return node;
}

function overviewContent() {
  const [trusted, doubted] = [having("cu?"), byId("with-incorrect").checked ? having("i") : []];
  const lines = (drawn, opacity) => drawn.map(row => ({ row, colour: colour(stateOf(row)), opacity }));
  return {
    lines: [
      // Underneath, and fainter when many: a few wild channels would bury the plasma.
      ...lines(doubted, Math.max(0.25, Math.min(0.8, 2.5 / doubted.length))),
      ...lines(trusted, Math.max(0.08, Math.min(0.7, 3 / Math.sqrt(trusted.length)))),
    ],
    scaled: trusted.length ? trusted : rows,
    range: data.overviewRange,
  };
}

function drawOverview() {
  const plot = overviewZoom.plot(overviewContent, (time, value) => {
    const distances = overviewContent().lines.map(({ row }) => {
      const { low, high } = pointNear(row, time);
      return { row, distance: Math.max(low - value, value - high) };
    });
    const nearest = distances.reduce((best, each) => (each.distance < best.distance ? each : best), { distance: Infinity }).row;
    return nearest === undefined ? "" : readout([nearest], time);
  });
  byId("overview").append(plot);
  byId("overview-note").append(overviewZoom.controls);
}

function drawMatrix() {
  const codes = unpack(data.similarity, Uint8Array);
  const size = Math.sqrt(codes.length);
  const [alike, unlike, absent] = ["correct", "incorrect", "rule"].map(rgb);
  const limit = data.scoreLimit;
  const shades = Array.from({ length: 256 }, (_, code) => {
    const excess = 1 - code / 254 - limit;
    return code === 255 ? [...absent, 255] : excess > 0 ? [...unlike, (255 * excess) / (1 - limit)] : [...alike, (-255 * excess) / limit];
  });
  const canvas = cellCanvas(size, size, set => codes.forEach((code, index) => set(index % size, Math.floor(index / size), shades[code])));
  const every = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000].find(step => rows.length <= 7 * step);
  const labels = side => rows.filter(row => (row + 1) % every === 0).map(row => axisLabel(String(row + 1), side, (row + 0.5) / data.pooled / size));
  canvas.classList.toggle("crowded", size > 380);
  byId("matrix").append(element("div", { className: "row-labels" }, ...labels("top")), canvas, element("div", { className: "column-labels" }, ...labels("left")));
  const moreSuspectFirst = (one, other) => MOST_RELEVANT_FIRST.score(one) - MOST_RELEVANT_FIRST.score(other);
  let pair;
  withTooltip(canvas, (x, y) => {
    const cell = [y, x].map(position => Math.max(0, Math.min(size - 1, Math.floor((position / canvas.getBoundingClientRect().width) * size))));
    const code = codes[cell[0] * size + cell[1]];
    pair = cell.map(index => rows.slice(index * data.pooled, (index + 1) * data.pooled).sort(moreSuspectFirst)[0]).sort(moreSuspectFirst);
    return `${pair.map(row => array.names[row]).join(" and ")}: ${code === 255 ? "not compared" : (1 - code / 254).toFixed(2)}`;
  });
  canvas.onclick = () => lookCloser(pair[0], pair[0] === pair[1] ? undefined : pair[1]);
}

const [comparisonOf, thumbnailOf] = [once(comparison), once(thumbnail)];
const overviewZoom = new Zoom();
let overviewLetters = null;

function showReview() {
  Object.assign(byId("checked"), { checked: array.checked, indeterminate: !array.checked && array.labels.some(given => given.checked) });
  showTiles([array.letters]);
  const lists = { flagged: having("i"), cleared: having("c?").filter(row => isFlagged(array.verdicts[row])) };
  for (const [id, listed] of Object.entries(lists)) {
    showInPages(byId(id), listed, row => comparisonOf(row), 24);
    byId(id).closest("section").hidden = !listed.length;
    byId(`${id}-count`).textContent = listed.length;
  }
  showInPages(byId("channels"), orderedRows(), row => thumbnailOf(row), 512);
  for (const node of document.querySelectorAll(".thumbnail, .comparison")) node.follow();
  if (overviewLetters !== array.letters) overviewZoom.redraw();
  overviewLetters = array.letters;
}

// A page cannot look for another. It links to the campaign's only if that one's link would lead back here.
function showCampaignLink() {
  const back = new URL(data.campaign.back, new URL(data.campaign.link, location.href));
  if (unescape(back.pathname) !== unescape(location.pathname)) return;
  byId("subtitle").prepend(element("a", { href: data.campaign.link, shot: data.shot }, "← All shots"), " · ");
}

byId("checked").onchange = ({ target }) => {
  if (target.checked) return review.check(array);
  const question = `Keep the labels that differ from the verdicts (${array.differing.length}) as your decisions?`;
  review.uncheck(array, array.differing.length > 0 && confirm(question));
};
byId("closer").onclick = ({ target, offsetX, offsetY }) => {
  const outside = offsetX < 0 || offsetY < 0 || offsetX > target.offsetWidth || offsetY > target.offsetHeight;
  if (target === byId("closer") && outside && pressedBackdrop) target.close();
};
// A drag that leaves a plot must not close the dialog.
let pressedBackdrop = false;
byId("closer").onpointerdown = ({ target }) => (pressedBackdrop = target === byId("closer"));
byId("closer").onclose = () => byId("tooltip").togglePopover(false);
onkeydown = ({ key, altKey }) => byId("closer").open && !altKey && byId({ ArrowLeft: "previous", ArrowRight: "next" }[key])?.click();
byId("with-incorrect").onchange = () => overviewZoom.redraw();
byId("order").onchange = showReview;
review.refresh();
drawOverview();
drawMatrix();
if (data.campaign) showCampaignLink();
const linkedRow = Number(new URLSearchParams(location.search).get("channel")) - 1;
if (channels[linkedRow]) lookCloser(linkedRow);
