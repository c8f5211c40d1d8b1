// One letter per channel stands for its verdict or, after a review, its label.
const STATES = { c: "correct", i: "incorrect", m: "missing", u: "unjudged", "?": "unknown" };
const BASES = { history: "by its history", list: "by the laboratory's list" };
const isFlagged = letter => letter === "i" || letter === "m";
const byId = id => document.getElementById(id);
const pageStyle = getComputedStyle(document.documentElement);
const knownColours = {};
const colour = name => (knownColours[name] ??= pageStyle.getPropertyValue(`--${name}`).trim());
const rgb = name => colour(name).match(/\w\w/g).map(hex => parseInt(hex, 16));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const fileName = path => path.split(/[\\/]/).at(-1);
const sum = (items, count) => items.reduce((total, item) => total + count(item), 0);
const countOf = (letters, letter) => letters.split(letter).length - 1;
const phrases = (...parts) => parts.filter(Boolean).join(", ");

// Strings among the children become text nodes, so users' text is never read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function showTiles(lettersOfArrays, before = [], after = []) {
  const states = Object.entries(STATES).map(([letter, word]) => [sum(lettersOfArrays, letters => countOf(letters, letter)), word]);
  const tiles = [...before, ...states, ...after].filter(([count, word]) => count || word.endsWith("correct"));
  byId("tiles").replaceChildren(
    ...tiles.map(([count, word]) =>
      element("div", { className: `tile ${word}` }, element("b", {}, count.toLocaleString("en")), " ", element("span", {}, word)),
    ),
  );
}

// Shows the first `size` items, or as many as the container showed before, and a button after `anchor` for more.
function showInPages(container, items, render, size, anchor = container) {
  container.shown ??= size;
  const nodes = items.slice(0, container.shown).map(render);
  if (nodes.length !== container.children.length || nodes.some((node, index) => node !== container.children[index])) {
    container.replaceChildren(...nodes);
  }
  if (anchor.nextElementSibling?.matches(".more")) anchor.nextElementSibling.remove();
  const onclick = () => {
    container.shown *= 4;
    showInPages(container, items, render, size, anchor);
  };
  const left = items.length - nodes.length;
  if (left) anchor.after(element("button", { className: "more", onclick }, `Show more (${left.toLocaleString("en")} left)`));
}

// Calls draw(width, height), in CSS pixels, whenever the node gets a new size.
function whenSized(node, draw) {
  new ResizeObserver(([{ contentRect: { width, height } }]) => width && height && draw(width, height)).observe(node);
  return node;
}

// Where the middle of the pointer's screen pixel lies in a node. Whole CSS pixels would miss narrow cells.
function pointerIn(node, { clientX, clientY }) {
  const { left, top } = node.getBoundingClientRect();
  const from = (edge, position) => Math.floor(position * devicePixelRatio + 0.01) + 0.5 - Math.round(edge * devicePixelRatio);
  return [from(left, clientX) / devicePixelRatio, from(top, clientY) / devicePixelRatio];
}

// Shows describe(x, y) beside the pointer, unless it is empty. A press counts too, since a finger does not hover.
function withTooltip(node, describe) {
  const tooltip = byId("tooltip");
  node.onpointerleave = () => tooltip.togglePopover(false);
  node.onpointermove = node.onpointerdown = event => {
    tooltip.textContent = describe(...pointerIn(node, event));
    tooltip.togglePopover(Boolean(tooltip.textContent));
    const below = event.clientY + 16 + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 16, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${event.clientY + (below ? 16 : -16 - tooltip.offsetHeight)}px`;
  };
}

// A canvas with one pixel per cell, for CSS to enlarge. paint(set) calls set(column, row, rgba).
function cellCanvas(columns, rows, paint) {
  const pixels = new ImageData(columns, rows);
  paint((column, row, rgba) => pixels.data.set(rgba, 4 * (row * columns + column)));
  const canvas = element("canvas", { className: "cells", width: columns, height: rows });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

// The text at a share of the way along an axis of cells.
function axisLabel(text, side, share) {
  return element("span", { title: text, style: `${side}: ${100 * share}%` }, element("bdi", {}, text));
}
