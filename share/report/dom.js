// Makes elements. Text only ever becomes a text node, so no name from the user's program can become markup.

/** @type {(tag: string, attributes?: Record<string, string>, ...children: (Node | string)[]) => HTMLElement} */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {(id: string, isPressed: boolean, onPress: () => void, ...children: (Node | string)[]) => HTMLElement} */
export function toggle(id, isPressed, onPress, ...children) {
  const button = make("button", { id, type: "button", "aria-pressed": String(isPressed) }, ...children);
  button.addEventListener("click", onPress);
  return button;
}

/**
 * Replaces an element's children, and leaves the keyboard's focus where it was.
 * @type {(element: HTMLElement, children: (Node | string)[]) => void}
 */
export function refill(element, children) {
  const focused = element.contains(document.activeElement) ? document.activeElement?.id : "";
  element.replaceChildren(...children);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @type {(text: string) => HTMLElement} */
export const numberCell = (text) => make("td", { class: "number" }, text);

/**
 * Its first row is its headings, and a column without one is left out. Those with an l in `alignment` hold words.
 * @type {(rows: string[][], alignment: string) => HTMLElement}
 */
export function tableOf([headings, ...rows], alignment) {
  /** @type {(tag: string, cells: string[]) => HTMLElement} */
  const row = (tag, cells) => {
    const cell = (/** @type {string} */ text, /** @type {number} */ column) =>
      make(tag, { class: alignment[column] !== "l" ? "number" : text.length > 24 ? "wraps" : "" }, text);
    return make("tr", {}, ...cells.map(cell).filter((_, column) => headings[column]));
  };
  const body = make("tbody", {}, ...rows.map((cells) => row("td", cells)));
  return make("div", { class: "scrolls" }, make("table", {}, make("thead", {}, row("th", headings)), body));
}
