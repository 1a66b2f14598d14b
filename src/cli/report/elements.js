// Builds elements and formats figures. Strings only ever become text nodes and attribute values, never markup.

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== null) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

const soft = (text) => element("span", { class: "soft" }, text);
const stateBadge = (state) => element("span", { class: "state", "data-state": state }, state);
const swatch = (colour) => element("i", { class: "swatch", style: `background: var(--c${colour})` });
const percent = (share) => `${Math.round(100 * share)}%`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// Options are set as code, so that a line never breaks between their dashes.
function sentence(text) {
  return text.split(/(--[a-z][a-z-]{0,30})/).map((piece, i) => (i % 2 ? element("code", {}, piece) : piece));
}

function section(id, title, aside, ...children) {
  return element("section", { id }, element("div", { class: "row" }, element("h2", {}, title), aside), children);
}

function figure(label, value, note, attributes = {}) {
  const details = [element("dd", {}, value), note && element("dd", { class: "soft" }, note)];
  return element("div", attributes, element("dt", {}, label), details);
}

function duration(seconds) {
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const [count, large, small] = whole < 3600 ? [whole, "m", "s"] : [Math.round(whole / 60), "h", "m"];
  const rest = count % 60 ? String(count % 60).padStart(2, "0") + small : "";
  return `${Math.floor(count / 60)}${large}${rest}`;
}

function dollars(amount) {
  if (amount > 0 && amount < 0.00005) return "<$0.0001";
  return amount === null ? "unknown" : `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;
}

function quantity(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) return Number(value.toPrecision(3)).toExponential();
  return String(size >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));
}
