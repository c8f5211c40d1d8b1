const channels = data.channels;
const rows = channels.map((_, row) => row);
const having = verdict => rows.filter(row => channels[row].verdict === verdict);
const modelLabels = labelsOfVerdicts(channels.map(channel => channel.verdict[0]).join(""));
const keys = reviewKeys({ ...data, names: channels.map(channel => channel.name) });
const review = new Review(byId("campaign")?.href ?? "", showLabels);
const currentLabels = () => review.labels(keys) ?? modelLabels;
const ownLine = row => ({ row, colour: colour(channels[row].verdict) });

function overrule(row, letter) {
  const labels = currentLabels();
  review.set(keys, labels.slice(0, row) + letter + labels.slice(row + 1));
}

function showLabels() {
  byId("reviewed").checked = review.labels(keys) !== null;
  for (const node of document.querySelectorAll(".thumbnail, .choices")) node.showLabel();
}

function choices(row) {
  const buttons = Object.entries(LABELS).map(([letter, word]) =>
    element("button", { className: word, value: letter, onclick: () => overrule(row, letter) }, word),
  );
  const showLabel = () => buttons.forEach(own => own.setAttribute("aria-pressed", own.value === currentLabels()[row]));
  showLabel();
  return element("span", { className: "choices", title: "Your label for this channel", showLabel }, ...buttons);
}

function comparison(row) {
  const { name, verdict, finding, score, partners, sharedRange, faultyBins: shaded } = channels[row];
  const lines = partners.map((partner, rank) => ({ row: partner, colour: colour(`partner-${rank}`), opacity: 0.85 }));
  // The blue of a correct channel would be lost among its partners.
  const own = verdict === "correct" ? { row, colour: colour("ink") } : ownLine(row);
  const legend = [own, ...lines].map(line =>
    element("span", { className: "key", style: `--own: ${line.colour}` }, channels[line.row].name),
  );
  const overlaid = [...lines.reverse(), { ...own, opacity: 0.7 }];
  const scoreNote = element("span", { className: "note" }, score === null ? "" : ` · score ${score.toFixed(3)}`);
  return element(
    "article",
    { className: `comparison ${verdict}` },
    element("div", {}, element("h3", {}, name), finding, scoreNote),
    element("div", { className: "beside" }, element("span", { className: "note" }, ...legend), choices(row)),
    tracePlot(element("canvas", {}), { lines: [own], range: data.ranges[row], shaded }),
    tracePlot(element("canvas", {}), { lines: overlaid, range: sharedRange, shaded }),
  );
}

function lookCloser(row) {
  byId("closer-content").replaceChildren(comparison(row));
  byId("closer").showModal();
}

function thumbnail(row) {
  const { name, verdict, fault, finding, faultyBins: shaded } = channels[row];
  const badge = element("b", {});
  const node = element(
    "button",
    { title: `${name}: ${finding}`, onclick: () => lookCloser(row) },
    element("div", {}, element("span", {}, name), badge),
    tracePlot(element("canvas", {}), { lines: [ownLine(row)], range: data.ranges[row], shaded, axes: false }),
  );
  node.showLabel = () => {
    const letter = currentLabels()[row];
    const overruled = letter !== modelLabels[row];
    node.className = `thumbnail ${overruled ? `overruled ${LABELS[letter]}` : verdict}`;
    badge.textContent = overruled ? `→ ${LABELS[letter]}` : verdict === "correct" ? "" : (fault ?? verdict);
  };
  node.showLabel();
  return node;
}

function drawOverview() {
  const trusted = [...having("correct"), ...having("unjudged")];
  const opacity = Math.max(0.08, Math.min(0.7, 3 / Math.sqrt(trusted.length)));
  const incorrect = byId("with-incorrect").checked ? having("incorrect") : [];
  byId("overview").replaceWith(byId("overview").cloneNode());
  tracePlot(byId("overview"), {
    lines: [
      // Underneath, and fainter when many: a few wild channels would bury the plasma.
      ...incorrect.map(row => ({ ...ownLine(row), opacity: Math.max(0.25, Math.min(0.8, 2.5 / incorrect.length)) })),
      ...trusted.map(row => ({ ...ownLine(row), opacity })),
    ],
    range: data.overviewRange,
  });
}

function matrixImage(similarity, size) {
  const rgb = name => colour(name).match(/\w\w/g).map(hex => parseInt(hex, 16));
  const [dissimilar, similar, absent] = ["incorrect", "correct", "rule"].map(rgb);
  const pixels = new ImageData(size, size);
  similarity.forEach((probability, index) => {
    const strength = Number.isNaN(probability) ? 1 : Math.abs(2 * probability - 1);
    const end = Number.isNaN(probability) ? absent : probability < 0.5 ? dissimilar : similar;
    pixels.data.set([...end, 255 * strength], 4 * index);
  });
  const image = element("canvas", { width: size, height: size });
  image.getContext("2d").putImageData(pixels, 0, 0);
  return image;
}

function drawMatrix() {
  const canvas = byId("matrix");
  const similarity = unpack(data.similarity, Uint8Array);
  const size = Math.sqrt(similarity.length);
  const image = matrixImage(similarity, size);
  const left = 34;
  const side = () => Math.min(canvas.clientWidth - left - 8, canvas.clientHeight - 36);
  painted(canvas, context => {
    context.imageSmoothingEnabled = size > side() * devicePixelRatio;
    context.drawImage(image, left, 0, side(), side());
    for (const [number, text] of ticks(1, channels.length, Math.min(6, channels.length - 1))) {
      const position = ((number - 0.5) / data.pooled / size) * side();
      writeLabel(context, text, left - 5, Math.max(position, 6), "right");
      writeLabel(context, text, left + position, side() + 13, "center");
    }
    writeLabel(context, "channel number", left + side() / 2, side() + 28, "center");
  });
  withTooltip(canvas, (x, y) => {
    const cell = [y, x - left].map(position => Math.floor((position / side()) * size));
    if (cell.some(index => index < 0 || index >= size)) return "";
    const probability = similarity[cell[0] * size + cell[1]];
    const pair = cell.map(index => channels[index * data.pooled].name).join(" and ");
    return `${pair}: ${Number.isNaN(probability) ? "not compared" : probability.toFixed(2)}`;
  });
}

byId("reviewed").onchange = ({ target }) => {
  const keep = target.checked || (currentLabels() !== modelLabels && !confirm("Discard your overrulings in this shot?"));
  review.set(keys, keep ? currentLabels() : null);
};
byId("closer").onclick = ({ target, offsetX, offsetY }) => {
  const outside = offsetX < 0 || offsetY < 0 || offsetX > target.offsetWidth || offsetY > target.offsetHeight;
  if (target === byId("closer") && outside) target.close();
};
byId("with-incorrect").onchange = drawOverview;
drawOverview();
drawMatrix();
if (byId("flagged")) showInPages(byId("flagged"), having("incorrect"), comparison, 40);
showInPages(byId("channels"), rows, thumbnail, 512);
const linkedRow = Number(new URLSearchParams(location.search).get("channel")) - 1;
if (channels[linkedRow]) lookCloser(linkedRow);
