// All text reaches the page as text nodes. The security policy forbids parsing a string as HTML.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const span = (className, ...children) => el("span", { className }, ...children);

// Both leave an unchanged node alone, which keeps the reader's selection and spares screen readers.
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function fill(parent, ...children) {
  const next = el("div", {}, ...children).childNodes;
  const old = parent.childNodes;
  if (next.length !== old.length || [...next].some((node, i) => !node.isEqualNode(old[i]))) {
    parent.replaceChildren(...next);
  }
}

// Advice marks commands with backticks.
export const withCode = (text) =>
  text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));

export const pair = (term, ...details) =>
  el("div", {}, el("dt", {}, term), el("dd", {}, ...details));

export const badge = (status) => span(`badge ${status}`, status);

export const link = (text, href) =>
  (href ? el("a", { href, target: "_blank", rel: "noreferrer" }, text) : text);
