// Builds elements, and brings the page up to date with them. Text is never parsed as markup.

const SVG_TAGS = new Set(["svg", "path"]);
const HOOKS = ["onclick", "onchange", "onsubmit", "draw"];

/**
 * `h("p.note", {title: "…"}, "text", child)`. Besides attributes and handlers, it takes `key`, which
 * names an element from one update to the next, `vars`, which sets CSS variables, and `draw`, which
 * is given the element on the page and owns its content.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const given = children[0]?.constructor === Object ? children.shift() : {};
  const { class: extra, ...properties } = given;
  if (classes.length || extra) element.setAttribute("class", [...classes, extra].join(" ").trim());
  for (const [name, value] of Object.entries(properties)) {
    if (name === "key" || name === "vars" || HOOKS.includes(name)) element[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  setVariables(element, element.vars);
  element.append(...shown(children));
  return element;
}

/** Changes only what differs, so that a tap or a focus survives an update. */
export function update(parent, ...children) {
  const focused = document.activeElement;
  reconcile(parent, shown(children));
  // An element loses the focus when it is moved, as a bed is when its rank changes.
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  for (const element of parent.querySelectorAll(".drawn")) element.draw(element);
}

function shown(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

function reconcile(parent, wanted) {
  const spare = [...parent.childNodes];
  const nodes = wanted.map((next) => {
    const at = spare.findIndex((old) => old.nodeName === next.nodeName && old.key === next.key);
    return at < 0 ? next : morph(spare.splice(at, 1)[0], next);
  });
  for (const node of spare) node.remove();
  nodes.forEach((node, at) => {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

function morph(old, next) {
  if (old instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy forbids style attributes, but not setting styles from here.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const hook of HOOKS) if (old[hook] || next[hook]) old[hook] = next[hook];
  if (!next.draw) reconcile(old, [...next.childNodes]);
  return old;
}

function setVariables(element, vars = {}) {
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
}
