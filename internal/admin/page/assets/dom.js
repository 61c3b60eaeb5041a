// Builds elements. Strings only ever become text nodes, so a client's name cannot become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const note = (text) => html("small", {}, text);

// advice sets a remedy's flags, and what it has in backticks, as code.
export const advice = (text) =>
  text.split(/(`[^`]+`|--[a-z][a-z-]*)/).map((part, i) => i % 2 ? html("code", {}, part.replaceAll("`", "")) : part);

// name isolates a client's or broker's text, which may be written right to left.
export const name = (text) => html("bdi", {}, text);

export const empty = (text) => html("p", { class: "empty" }, text);

// table takes columns of { title, cell(row), kind }. On a phone each cell shows its own title.
export function table(columns, rows, attributesOf = () => ({})) {
  const line = (tag, attributes, content) => html("tr", attributes, columns.map((c) => html(tag, { class: c.kind ?? "", "data-title": c.title }, content(c))));
  return html("table", {},
    html("thead", {}, line("th", {}, (c) => c.title)),
    html("tbody", {}, rows.map((row) => line("td", attributesOf(row), (c) => c.cell(row)))));
}

const isSame = (a, b) => a.nodeName === b.nodeName && a.dataset?.key === b.dataset?.key;

// update touches only what differs, so that selected text stays selected while the figures beside it go on.
function update(node, next) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== next.data) node.data = next.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const wanted = [...next.childNodes], spare = [...node.childNodes];
  const children = wanted.map((child) => {
    const at = spare.findIndex((old) => isSame(old, child));
    if (at < 0) return child;
    update(spare[at], child);
    return spare.splice(at, 1)[0];
  });
  for (const old of spare) old.remove();
  // Moving a node would end its selection, so the others move round it.
  const selected = children.find((child) => child.parentNode === node && child.contains(getSelection().anchorNode));
  if (selected) {
    const at = children.indexOf(selected);
    selected.before(...children.slice(0, at));
    selected.after(...children.slice(at + 1));
  } else if (children.some((child, i) => node.childNodes[i] !== child)) {
    node.replaceChildren(...children);
  }
}

export function show(id, ...children) {
  const part = document.getElementById(id);
  update(part, fill(part.cloneNode(), {}, children));
}
