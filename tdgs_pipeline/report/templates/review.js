// What a person decided, shared by all pages in this browser.
//
// Each shot id has an item in local storage: {"<act> <checksums>": [labels, time]}. The act is "decided", for one
// channel, or "checked", for a whole array. Checksums tie each letter of the labels to a channel's name and samples,
// and "-" withdraws it. The newest entry wins, so copies merge: some browsers give each file on disk a storage of its
// own, and there the links between the pages carry the review.
const STORAGE = "tdgs-review-2:";
const FORMAT_1_STORAGE = "tdgs-review-1:";
const CARRIED = "review2";
const labelOf = verdict => ({ m: "i", u: "?" })[verdict] ?? verdict;

// What the text holds, or nothing if it was cut short.
function parsed(text) {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

function storedItem(key) {
  try {
    return parsed(localStorage.getItem(key));
  } catch {
    return {};
  }
}

class Review {
  #shots = new Map();
  #unsaved = new Set();
  #arrays;
  #onChange;

  // Keeps the `labels` and `letters` of the arrays up to date, and calls onChange after each change.
  constructor(arrays, { fileName, scope, onChange }) {
    this.#arrays = arrays;
    this.#onChange = onChange;
    const carried = new URLSearchParams(location.hash.slice(1));
    for (const [shot, entries] of Object.entries(parsed(carried.get(CARRIED)))) this.#save(shot, entries);
    if (carried.size) history.replaceState(null, "", location.href.split("#")[0]);
    this.#adoptFormat1(parsed(carried.get("review")));
    addEventListener("pageshow", ({ persisted }) => persisted && this.refresh());
    addEventListener("storage", () => this.refresh());
    for (const type of ["click", "auxclick", "contextmenu"]) addEventListener(type, ({ target }) => this.#carry(target.closest("a[href]")));
    byId("download").onclick = () => downloadLabels(arrays, fileName);
    byId("discard").onclick = () => confirm(`Discard the review of ${scope}?`) && this.#discard();
    byId("load").onclick = () => byId("label-file").click();
    byId("label-file").onchange = ({ target }) => this.#loadFile(target.files[0]).finally(() => (target.value = ""));
  }

  decide(array, row, label) {
    this.#record(array, "decided", checksumAt(array.checksums, row), label);
    this.refresh();
  }

  // Vouches for the verdicts as they are now. Unjudged channels get no label from it.
  check(array) {
    const labels = [...array.verdicts].map((verdict, row) => array.labels[row]?.checked ?? labelOf(verdict));
    this.#record(array, "checked", array.checksums, labels.join(""));
    this.refresh();
  }

  uncheck(array, keepDifferences) {
    for (const row of keepDifferences ? array.differing : []) {
      this.#record(array, "decided", checksumAt(array.checksums, row), array.labels[row].label);
    }
    this.#record(array, "checked", array.checksums, "-".repeat(array.names.length));
    this.refresh();
  }

  refresh() {
    const elsewhere = new Map();
    for (const array of this.#arrays) {
      if (!elsewhere.has(array.shot)) elsewhere.set(array.shot, { labels: this.#labelsIn(array.shot), used: new Set() });
      applyLabels(array, elsewhere.get(array.shot));
    }
    const total = count => sum(this.#arrays, count);
    const [decided, checked, differing] = [total(array => array.decided), total(array => array.checked), total(array => array.differing.length)];
    const unused = sum([...elsewhere.values()], ({ labels, used }) => sum([...labels.keys()], checksum => !used.has(checksum) && isOfSamples(checksum)));
    const whole = this.#arrays.length > 1 ? `${counted(checked, "shot")} checked` : "whole shot checked";
    byId("review-status").textContent = [
      phrases(
        decided && `${counted(decided, "channel")} decided (${total(array => array.overruled)} overruled)`,
        checked && whole,
        differing && `${counted(differing, "checked label")} against the verdict`,
      ) || (total(array => array.labelled) ? "Checked in part" : "Nothing reviewed"),
      unused && `Not used here: ${counted(unused, "label")} for other channels or samples`,
      this.#unsaved.size && "This browser does not keep the review: download it before you leave",
    ].filter(Boolean).join(". ");
    byId("download").disabled = byId("discard").disabled = !total(array => array.labelled);
    this.#onChange();
  }

  // Map(checksum => {decided, checked}), without what was withdrawn.
  #labelsIn(shot) {
    const labels = new Map();
    const entries = Object.entries(this.#merged(shot)).sort(([, one], [, other]) => one[1] - other[1]);
    for (const [key, [letters]] of entries) {
      const [act, checksums] = key.split(" ");
      [...letters].forEach((letter, row) => {
        const checksum = checksumAt(checksums, row);
        const acts = { ...labels.get(checksum), [act]: letter === "-" ? undefined : letter };
        if (acts.decided || acts.checked) labels.set(checksum, acts);
        else labels.delete(checksum);
      });
    }
    return labels;
  }

  #merged(shot, news = {}) {
    const entries = this.#shots.get(shot) ?? this.#shots.set(shot, {}).get(shot);
    for (const [key, entry] of [...Object.entries(storedItem(STORAGE + shot)), ...Object.entries(news)]) {
      if (typeof entry?.[0] === "string" && key.includes(" ") && entry[1] > (entries[key]?.[1] ?? 0)) entries[key] = entry;
    }
    return entries;
  }

  #save(shot, news) {
    const entries = this.#merged(shot, news);
    try {
      localStorage.setItem(STORAGE + shot, JSON.stringify(entries));
      this.#unsaved.delete(shot);
    } catch {
      this.#unsaved.add(shot);
    }
  }

  #record(array, act, checksums, labels) {
    this.#recordAll(array, { [`${act} ${checksums}`]: labels });
  }

  #recordAll({ shot }, labelsByKey, time = Math.max(Date.now(), ...Object.values(this.#merged(shot)).map(entry => entry[1] + 1))) {
    this.#save(shot, Object.fromEntries(Object.entries(labelsByKey).map(([key, labels]) => [key, [labels, time]])));
  }

  #carry(link) {
    if (link?.shot === undefined) return;
    const shots = [...new Set([link.shot, ...this.#unsaved])].map(shot => [shot, this.#merged(shot)]);
    const reviewed = shots.filter(([, entries]) => Object.keys(entries).length);
    link.hash = reviewed.length ? new URLSearchParams({ [CARRIED]: JSON.stringify(Object.fromEntries(reviewed)) }) : "";
  }

  #discard() {
    for (const array of this.#arrays.filter(array => array.labelled)) {
      const withdrawn = array.labels.flatMap((given, row) => (given?.decided ? [[`decided ${checksumAt(array.checksums, row)}`, "-"]] : []));
      this.#recordAll(array, { ...Object.fromEntries(withdrawn), [`checked ${array.checksums}`]: "-".repeat(array.names.length) });
    }
    this.refresh();
  }

  async #loadFile(file) {
    try {
      const { found, unused } = matchLabels(await file.text(), this.#arrays);
      for (const [array, labels] of found) this.#recordAll(array, entriesOfFile(array, labels));
      const loaded = sum([...found.values()], labels => labels.filter(Boolean).length);
      const rest = unused ? ` Left out: ${counted(unused, "row")} for other shots, channels or samples, or for shots without a page.` : "";
      byId("load-status").textContent = `Loaded ${counted(loaded, "label")} from ${file.name}.${rest}`;
    } catch (error) {
      byId("load-status").textContent = `${file.name} was not loaded: ${error.message}.`;
    }
    this.refresh();
  }

  // Release 0.1.0 stored {[array, names]: {[file, shot]: {labels, at}}} for each path of a campaign page: a label for
  // every channel, with nothing to tell which a person chose. So each becomes a check of the samples that it first
  // meets, and a mark keeps it from meeting others. The old item stays, for the old pages.
  #adoptFormat1(carried) {
    let keys = [];
    try {
      keys = Object.keys(localStorage).filter(key => key.startsWith(FORMAT_1_STORAGE));
    } catch {
      // Without storage there is only what the link carried.
    }
    const shots = Map.groupBy(this.#arrays.filter(array => array.checksums), array => array.shot);
    for (const [key, stored] of [...keys.map(key => [key, storedItem(key)]), [null, carried]]) {
      for (const [arrayKey, reviews] of Object.entries(stored)) {
        for (const [shotKey, { labels, at }] of Object.entries(reviews)) {
          const [[arrayName, names], [file, shot]] = [JSON.parse(arrayKey), JSON.parse(shotKey)];
          const places = inFile((shots.get(shot) ?? []).map(array => ({ array })), file);
          // Under another campaign's path, a file of the same name may be another instrument's.
          const ours = places.filter(({ array }) => array.file === file || key === FORMAT_1_STORAGE + location.pathname);
          const sameName = ours.filter(({ array }) => array.array === arrayName);
          for (const { array } of sameName.length ? sameName : ours) {
            const mark = `adopted ${at}:${encodeURIComponent(array.array)}`;
            if (this.#merged(shot)[mark] || (array.array !== arrayName && !array.names.some(name => /\D/.test(name)))) continue;
            const entries = entriesOfFormat1(array, names, labels);
            this.#recordAll(array, isOfSamples(array.checksums) ? { ...entries, [mark]: "" } : entries, at);
          }
        }
      }
    }
  }
}

// Sets the array's `labels` ({label, act, decided, checked} or undefined per channel), `letters` and counts.
function applyLabels(array, { labels, used }) {
  Object.assign(array, { labels: [], letters: array.verdicts, decided: 0, overruled: 0, labelled: 0, checked: false, differing: [] });
  if (!labels.size) return;
  const letters = [...array.verdicts].map((verdict, row) => {
    const checksum = checksumAt(array.checksums, row);
    if (!labels.has(checksum)) return verdict;
    used.add(checksum);
    const { decided, checked } = labels.get(checksum);
    const label = decided ?? (checked === "?" ? undefined : checked);
    array.labels[row] = { label, act: decided ? "decided" : "checked", decided, checked };
    array.labelled += Boolean(label);
    array.decided += Boolean(decided);
    if (!label || label === labelOf(verdict)) return verdict;
    if (decided) array.overruled++;
    else array.differing.push(row);
    return label;
  });
  array.letters = letters.join("");
  array.checked = array.names.every((_, row) => array.labels[row]?.checked);
}

function entriesOfFile(array, labels) {
  const checked = labels.some(given => given?.act === "checked");
  const entries = labels.flatMap(({ act, label }, row) =>
    act === "decided" || array.labels[row]?.decided ? [[`decided ${checksumAt(array.checksums, row)}`, act === "decided" ? label : "-"]] : [],
  );
  // The file leaves out the unjudged channels of a checked shot, and hides the check of those that were decided.
  const check = [...array.verdicts].map((verdict, row) =>
    labels[row]?.act === "checked" ? labels[row].label : labels[row] ? labelOf(verdict) : (array.labels[row]?.checked ?? (verdict === "u" ? "?" : "-")),
  );
  return Object.fromEntries(checked ? [...entries, [`checked ${array.checksums}`, check.join("")]] : entries);
}

function entriesOfFormat1(array, names, labels) {
  const letters = array.names.map((name, row) => labels?.[names[row] === name ? row : names.indexOf(name)] ?? "-");
  const unknown = letters.flatMap((letter, row) => (letter === "u" ? [[`decided ${checksumAt(array.checksums, row)}`, "?"]] : []));
  return { ...Object.fromEntries(unknown), [`checked ${array.checksums}`]: letters.join("").replaceAll("u", "?") };
}

// How the review departs from a channel's verdict, or "".
function reviewNote(array, row) {
  if (array.letters[row] === array.verdicts[row]) return "";
  return `${array.labels[row].decided ? "overruled" : "checked"} as ${STATES[array.letters[row]]}`;
}
