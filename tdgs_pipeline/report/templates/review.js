// The labels that a person has confirmed or overruled, shared by the pages of one campaign.
//
// They are held as {array key: {shot key: {labels, at}}}, with one letter per channel, or null once withdrawn.
// Some browsers give each file on disk a storage of its own, so links between the pages carry them too; the newest wins.
const LABELS = { c: "correct", i: "incorrect", u: "unknown" };
const labelsOfVerdicts = letters => letters.replaceAll("m", "i");
const reviewKeys = ({ array, names, file, shot }) => [JSON.stringify([array, names]), JSON.stringify([file, shot])];

class Review {
  #arrays = {};
  #stored = true;
  #storageKey;
  #onChange;

  constructor(campaignLink, onChange) {
    this.#storageKey = `tdgs-review-1:${new URL(campaignLink, location.href).pathname}`;
    this.#onChange = onChange;
    if (location.hash.startsWith("#review=")) {
      this.#merge(new URLSearchParams(location.hash.slice(1)).get("review"));
      history.replaceState(null, "", location.href.split("#")[0]);
    }
    addEventListener("pageshow", () => this.#synchronise());
    addEventListener("storage", () => this.#synchronise());
    for (const type of ["click", "auxclick", "contextmenu"]) {
      addEventListener(type, event => {
        const link = event.target.closest("a");
        if (link) link.href = this.carriedTo(link.href);
      });
    }
    byId("download").onclick = () => this.#download();
    byId("discard").onclick = () => confirm("Discard the review of every shot in this campaign?") && this.#discard();
    this.#load();
  }

  labels([arrayKey, shotKey]) {
    return this.#arrays[arrayKey]?.[shotKey]?.labels ?? null;
  }

  set([arrayKey, shotKey], labels) {
    const shots = (this.#arrays[arrayKey] ??= {});
    shots[shotKey] = { labels, at: Math.max(Date.now(), (shots[shotKey]?.at ?? 0) + 1) };
    this.#synchronise();
  }

  carriedTo(link) {
    const carried = new URLSearchParams({ review: JSON.stringify(this.#arrays) });
    return Object.keys(this.#arrays).length ? `${link.split("#")[0]}#${carried}` : link;
  }

  #merge(text) {
    try {
      for (const [arrayKey, shots] of Object.entries(JSON.parse(text) ?? {})) {
        const own = (this.#arrays[arrayKey] ??= {});
        for (const [shotKey, review] of Object.entries(shots)) {
          if (review.at > (own[shotKey]?.at ?? 0)) own[shotKey] = review;
        }
      }
    } catch {
      // A link that was cut short carries nothing.
    }
  }

  #load() {
    try {
      const stored = localStorage.getItem(this.#storageKey);
      this.#merge(stored);
      localStorage.setItem(this.#storageKey, JSON.stringify(this.#arrays));
    } catch {
      this.#stored = false;
    }
  }

  #synchronise() {
    this.#load();
    const count = this.#reviewed().length;
    const warning = this.#stored ? "" : ". This browser does not keep them: download before you close it";
    byId("review-status").textContent = `${counted(count, "shot")} reviewed${warning}`;
    byId("download").disabled = byId("discard").disabled = !count;
    this.#onChange();
  }

  #reviewed() {
    return Object.entries(this.#arrays).flatMap(([arrayKey, shots]) =>
      Object.entries(shots).flatMap(([shotKey, review]) => (review.labels ? [{ arrayKey, shotKey, review }] : [])),
    );
  }

  #discard() {
    for (const { review } of this.#reviewed()) Object.assign(review, { labels: null, at: Date.now() });
    this.#synchronise();
  }

  #download() {
    const rows = this.#reviewed().flatMap(({ arrayKey, shotKey, review }) => {
      const [[array, names], [file, shot]] = [JSON.parse(arrayKey), JSON.parse(shotKey)];
      return names.map((name, row) => [shot, array, name, LABELS[review.labels[row]], String(row + 1), file]);
    });
    const lines = [["shot", "array", "channel", "label", "number", "file"], ...rows].map(row => row.map(csvCell));
    const table = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(table), download: "labels.csv" }).click();
  }
}

// The apostrophe keeps a spreadsheet from running the text, by the rule of io/spreadsheet.py.
function csvCell(text) {
  const safe = /^'*(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}
