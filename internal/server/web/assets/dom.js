// Elements are built from nodes and strings, never from markup, so data stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const code = (text) => h("code", {}, text);
export const muted = (text) => h("span", { class: "muted" }, text);
export const pill = (tone, text = tone) => h("span", { class: `pill ${tone}` }, text);
export const card = (...children) => h("section", { class: "card" }, children);
export const heading = (title, about) => h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about));
export const notice = (tone, title, text) => h("p", { class: `notice ${tone}` }, title && h("strong", {}, title), text);
export const empty = (title, ...advice) => h("section", { class: "card empty" }, h("h2", {}, title), h("p", { class: "muted" }, advice));
export const facts = (pairs) => h("dl", {}, pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

// A column is [heading, the cell of a row, class].
export function table(columns, rows) {
  const line = (tag, content) => h("tr", {}, columns.map((column) => h(tag, { class: column[2] ?? false }, content(column))));
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, line("th", (column) => column[0])),
    h("tbody", {}, rows.map((row) => line("td", (column) => column[1](row))))));
}

export function choice(label, name, options, chosen) {
  const change = (event) => event.target.form.requestSubmit();
  return h("label", {}, label, h("select", { name, change }, options.map((option) => h("option", { value: option, selected: option === chosen }, option))));
}

// A search keeps its fields in the address, so that a view can be linked to.
export function search(view, button, ...fields) {
  const submit = (event) => {
    event.preventDefault();
    const hash = `#${view}?${new URLSearchParams(new FormData(event.target))}`;
    if (hash === location.hash) dispatchEvent(new Event("hashchange"));
    else location.hash = hash;
  };
  return h("form", { class: "row", submit }, fields, h("button", { class: "primary" }, button));
}
