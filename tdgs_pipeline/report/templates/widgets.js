const LABEL_FONT = "12px system-ui, sans-serif";
const byId = id => document.getElementById(id);
const pageStyle = getComputedStyle(document.documentElement);
const knownColours = {};
const colour = name => (knownColours[name] ??= pageStyle.getPropertyValue(`--${name}`).trim());
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

// Strings among the children become text nodes, so users' text is never read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Shows `size` items at a time, with a button after `anchor` for the next ones.
function showInPages(container, items, render, size, anchor = container) {
  let shown = 0;
  const more = element("button", { className: "more" });
  more.onclick = () => {
    container.append(...items.slice(shown, (shown += size)).map(render));
    more.textContent = `Show more (${items.length - shown} left)`;
    more.hidden = shown >= items.length;
  };
  container.replaceChildren();
  if (anchor.nextElementSibling?.matches(".more")) anchor.nextElementSibling.remove();
  anchor.after(more);
  more.onclick();
}

// Calls paint(context, width, height), in CSS pixels, whenever the canvas gets a size.
function painted(canvas, paint) {
  new ResizeObserver(([{ contentRect: { width, height } }]) => {
    if (!width || !height) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    paint(context, width, height);
  }).observe(canvas);
  return canvas;
}

function writeLabel(context, text, x, y, align) {
  Object.assign(context, { font: LABEL_FONT, fillStyle: colour("muted"), textAlign: align, textBaseline: "middle" });
  context.fillText(text, x, y);
}

// Shows describe(x, y) beside the pointer, unless it is empty.
function withTooltip(canvas, describe) {
  const tooltip = byId("tooltip");
  canvas.onmouseleave = () => (tooltip.hidden = true);
  canvas.onmousemove = event => {
    tooltip.textContent = describe(event.offsetX, event.offsetY);
    tooltip.hidden = !tooltip.textContent;
    tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${event.clientY + 14}px`;
  };
}
