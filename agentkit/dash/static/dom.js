// Creating and updating elements. A string only becomes text or an attribute's value, never markup.

export const byId = (id) => document.getElementById(id);

/** Create an element, as in `h("p.quiet", { title }, "text")`. Falsy children are skipped. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  set(element, properties);
  element.append(...withoutBlanks(children));
  return element;
}

/** Apply properties: `on…` adds a listener, `--…` sets a CSS variable, and others are attributes. */
export function set(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value === null || value === undefined) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const drawnFrom = new WeakMap();

/**
 * Return whether `element` was last drawn from other data, and remember `data` for the next call.
 * Skipping a redraw keeps the element's focus and selection.
 */
export function isStale(element, data) {
  const stamp = JSON.stringify(data ?? null);
  if (drawnFrom.get(element) === stamp) return false;
  drawnFrom.set(element, stamp);
  return true;
}

/** Replace the children of `element` with `draw(data)`, unless the data is unchanged. */
export function render(element, data, draw) {
  if (isStale(element, data)) element.replaceChildren(...withoutBlanks([draw(data)]));
}

const childrenByKey = new WeakMap();

/** Give `parent` one child for each item, reusing children by key. Returns the children by key. */
export function syncChildren(parent, items, { key, create, update }) {
  const before = childrenByKey.get(parent) ?? new Map();
  const now = new Map(items.map((item) => [key(item), before.get(key(item)) ?? create(item)]));
  for (const [name, child] of before) if (!now.has(name)) child.remove();
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = now.get(key(item));
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
    update?.(child, item);
  }
  childrenByKey.set(parent, now);
  return now;
}

/** Call `redraw` whenever the width of `element` changes. */
export function onWidthChange(element, redraw) {
  let width;
  new ResizeObserver(([{ contentRect }]) => {
    if (width === contentRect.width) return;
    width = contentRect.width;
    requestAnimationFrame(redraw);
  }).observe(element);
}

/** Return a small label in the colour of a state. */
export const pill = (state, text = state) => h("span.pill", { "data-state": state }, text);

export const isTyping = (event) => event.target.matches("input, textarea");

const withoutBlanks = (children) => children.flat(Infinity).filter(Boolean);
