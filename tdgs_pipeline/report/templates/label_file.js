// Label files, as docs/labels.md describes them. An array is {shot, array, file, names, checksums}.
const LABEL_COLUMNS = ["shot", "array", "channel", "label", "number", "file", "review", "samples"];
// The apostrophe keeps a spreadsheet from running the text, by the rule of core/spreadsheet.py.
const FORMULA = /^'*(\s*[=+\-@＝＋－＠]|[\t\r\n])/;
// An array without a page has no checksums, and one with a page of release 0.1.0 has stand-ins.
const isOfSamples = checksums => checksums !== "" && checksums[0] !== "~";
const checksumAt = (checksums, row) => checksums.slice(row * data.checksumLetters, (row + 1) * data.checksumLetters);

function downloadLabels(arrays, name) {
  const rows = arrays.flatMap(array =>
    array.names.flatMap((channel, row) => {
      const { label, act } = array.labels[row] ?? {};
      // The letter in front keeps a spreadsheet from taking the checksum for a number.
      const samples = isOfSamples(array.checksums) ? `k${checksumAt(array.checksums, row)}` : "";
      return label ? [[array.shot, array.array, channel, STATES[label], String(row + 1), array.file, act, samples]] : [];
    }),
  );
  const lines = [LABEL_COLUMNS, ...rows].map(row => `${row.map(csvCell)}\r\n`);
  const table = new Blob(["\ufeff", ...lines], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(table), download: name }).click();
}

function csvCell(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function csvRows(text, delimiter) {
  const rows = [[]];
  const cells = new RegExp(` *(?:"((?:[^"]|"")*)" *|([^${delimiter}\\r\\n]*))([${delimiter}]|\\r\\n?|\\n|$)`, "gy");
  for (const [, quoted, bare, end] of text.matchAll(cells)) {
    const cell = (quoted?.replaceAll('""', '"') ?? bare).trim();
    rows.at(-1).push(cell[0] === "'" && FORMULA.test(cell) ? cell.slice(1) : cell);
    if (end !== delimiter) rows.push([]);
  }
  return rows;
}

// Names and ids as they compare after a spreadsheet has respelled them: 042 and 42.0 are 42.
const plain = text => text.toLowerCase().replace(/^(\d{1,3}(?:[,' ]\d{3})+)$/, id => id.replace(/\D/g, "")).replace(/^0*(\d+)(?:[.,]0{1,2})?$/, "$1");

function readLabelRows(text) {
  for (const delimiter of ",;\t|") {
    const rows = csvRows(text, delimiter);
    const headers = rows.slice(0, 20).map(cells => cells.map(cell => cell.toLowerCase()));
    const top = headers.findIndex(names => ["shot", "channel"].every(name => names.includes(name)));
    const header = headers[top] ?? [];
    if (!header.includes("label") && !header.includes("verdict")) continue;
    return rows.slice(top + 1).flatMap((cells, index) => {
      const row = Object.fromEntries(header.map((name, column) => [name, cells[column] ?? ""]));
      const word = plain(row.label ?? row.verdict);
      if (!word && (!cells.some(Boolean) || cells[0].startsWith("#"))) return [];
      const line = top + index + 2;
      if (!Object.hasOwn(data.labelWords, word)) throw new Error(`row ${line}: the label "${word}" is not one of correct, incorrect and unknown`);
      return [{ ...row, line, label: data.labelWords[word] }];
    });
  }
  throw new Error("it has no header row with the columns shot, channel and label");
}

// Of arrays in several files, those whose path ends most like `file`: the archive may have been moved.
function inFile(places, file) {
  const steps = path => path.split(/[\\/]/).filter(Boolean).reverse();
  const likeness = ({ array }) => [...steps(file), null].findIndex((step, index) => step !== steps(array.file)[index]);
  const best = Math.max(1, ...places.map(likeness));
  return places.filter(place => likeness(place) === best);
}

// The channels, as {array, row}, that a row of a label file speaks of among the arrays of one shot.
function placesOf(given, arrays) {
  const numbered = Number(given.number) - 1;
  const wanted = `/${(given.array ?? "").replace(/^\/|\/$/g, "")}/`.toLowerCase();
  const fits = given.samples
    ? (array, row) => `k${checksumAt(array.checksums, row)}` === given.samples
    : (array, row) => (array.plainNames ??= array.names.map(plain))[row] === name;
  const name = plain(given.channel);
  let places = arrays
    .filter(({ array }) => given.samples || !given.array || array === given.array || `/${array.replaceAll(":", "/")}/`.toLowerCase().includes(wanted))
    .flatMap(array => (array.names[numbered] !== undefined && fits(array, numbered) ? [numbered] : [...array.names.keys()].filter(row => fits(array, row))).map(row => ({ array, row })));
  if (given.samples) return places;
  if (given.file) places = inFile(places, given.file);
  if (places.length > 1) throw new Error(`row ${given.line}: channel "${given.channel}" of shot ${arrays[0].shot} is not unique. Add an array, file or number column`);
  return places;
}

// Each array's labels in a file, as Map(array => [{label, act} per row]), and how many rows fit no channel.
function matchLabels(text, arrays) {
  const shots = Map.groupBy(arrays.filter(array => isOfSamples(array.checksums)), array => plain(array.shot));
  const found = new Map();
  let unused = 0;
  for (const given of readLabelRows(text)) {
    const [, first, last] = (!shots.has(plain(given.shot)) && given.shot.match(/^(\d+)\s*(?:[-–]|\.\.)\s*(\d+)$/)) || [];
    // A row for one shot outranks one for a range, a narrow range a wide one, and any range `*`.
    const breadth = given.shot === "*" ? Infinity : first ? last - first + 1 : 0;
    const ids = breadth ? [...shots.keys()].filter(id => !first || (+first <= +id && +id <= +last)) : [plain(given.shot)];
    const places = ids.flatMap(id => placesOf(given, shots.get(id) ?? []));
    unused += !places.length;
    for (const { array, row } of places) {
      const labels = found.get(array) ?? found.set(array, []).get(array);
      const rival = labels[row];
      if (rival?.breadth === breadth && rival.label !== given.label) throw new Error(`rows ${rival.line} and ${given.line} disagree`);
      if (!(rival?.breadth < breadth)) labels[row] = { ...given, breadth, act: given.review === "checked" ? "checked" : "decided" };
    }
  }
  return { found, unused };
}
