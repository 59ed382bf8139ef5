// Everything from a trace goes into the page as a text node or an attribute's value, never as markup.
// data.h describes the lines of JSON.
const values = [];
for (const line of document.getElementById("data").textContent.trim().split("\n")) {
  values.push(JSON.parse(line, (_, value) => (value?.$ === undefined ? value : values[value.$])));
}
const report = values.pop();

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// html("p.note.faint", {title: "..."}, "text", child). The attributes are optional.
function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const hasAttributes = children[0]?.constructor === Object;
  return fill(element, hasAttributes ? children.shift() : {}, children);
}

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const percent = (part, whole) => `${(100 * part) / (whole || 1)}%`;
const numberText = (number) => number.toLocaleString("en-US");
const counted = (count, one, many = `${one}s`) => `${numberText(count)} ${count === 1 ? one : many}`;

function bytesText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = bytes < 1024 ? 0 : Math.floor(Math.log2(bytes) / 10);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

function timeText(ns) {
  const seconds = ns / 1e9;
  const part = (value, unit) => (value ? `${value}${unit}` : "");
  if (ns === 0) return "0";
  if (seconds < 1) return `${+(ns / 1e6).toPrecision(3)} ms`;
  if (seconds < 60) return `${+seconds.toPrecision(3)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${part(Math.floor(seconds % 60), "s")}`;
  return `${Math.floor(seconds / 3600)}h${part(Math.floor((seconds % 3600) / 60), "m")}`;
}

// Reports put code between backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", part) : part));

// Under a notebook's cell only the answer is open. `label` is for the links at the top.
function section(id, { label, title = label, lead }, ...children) {
  const heading = [html("h2", title), lead && html("p.lead", prose(lead))];
  const attributes = { id, "data-label": label };
  return report.is_brief
    ? html("details.section", attributes, html("summary", title), lead && heading[1], children)
    : html("section", attributes, html("header", heading), children);
}

const cardHeading = (title, explanation) => html("h3", title, explanation && html("span.faint", explanation));

function table(headings, rows) {
  // On a phone a row is stacked, and its cells bear their own headings.
  const cell = (contents, index) => html("td", { "data-heading": headings[index] }, contents);
  const head = html("thead", html("tr", headings.map((heading) => html("th", heading))));
  return html("div.scroll", html("table.stackable", head, html("tbody", rows.map((row) => html("tr", row.map(cell))))));
}

// Its contents are made when it is first opened.
function disclosure(selector, summary, contents) {
  const element = html(`details.${selector}`, html("summary", summary));
  element.addEventListener("toggle", () => fill(element, {}, [contents()]), { once: true });
  return element;
}

// Buttons of which one is down. It calls `choose` with the first at once.
function switcher(choices, choose) {
  const press = (index) => {
    for (const button of buttons) button.setAttribute("aria-pressed", button === buttons[index]);
    choose(choices[index][1]);
  };
  const buttons = choices.map(([label], index) =>
    html("button", { onclick: () => press(index) }, label),
  );
  press(0);
  return buttons.length > 1 && html("div.switcher", { role: "group" }, buttons);
}

const noteView = ({ text, is_warning }) => html(is_warning ? "p.warning" : "p.note", prose(text));

// Under a figure that has no ticks.
const axisEnds = (start, title, end) => html("div.ends", html("span", start), html("span", title), html("span", end));

function legend(entries) {
  const entry = ([swatch, ...text]) => html("li", swatch, text);
  return html("ul.legend", entries.filter(Boolean).map(entry));
}

const tooltip = document.body.appendChild(html("div.tooltip", { hidden: "" }));

function withTooltip(element, contents) {
  element.addEventListener("pointermove", (event) => {
    replace(tooltip, contents(event)).hidden = false;
    const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 24);
    const top = Math.min(event.clientY + 18, innerHeight - tooltip.offsetHeight - 8);
    Object.assign(tooltip.style, { left: `${Math.max(left, 0)}px`, top: `${top}px` });
  });
  element.addEventListener("pointerleave", () => (tooltip.hidden = true));
  return element;
}

// `element` holds the text. Without a clipboard, as in a sandboxed frame, it is left selected.
function copyButton(element) {
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(element);
    await navigator.clipboard?.writeText(element.textContent).then(
      () => (target.textContent = "Copied"),
      () => {},
    );
  };
  return html("button.copy", { onclick: copy }, "Copy");
}
