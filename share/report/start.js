// What both pages begin with. It unpacks the data, and keeps what the reader has chosen in the page's address, so that
// a link opens the same view and Back undoes a step.
import { byId } from "./dom.js";

/** @import { Fields } from "./types" */

/** @param {(data: any) => void} show */
export async function startPage(show) {
  try {
    const text = atob(byId("data").textContent ?? "");
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
    byId("page").hidden = false;
    show(data);
    byId("waiting").remove();
  } catch (error) {
    byId("waiting").textContent = `This page was cut short in copying, or this browser is older than 2023. (${error})`;
    throw error;
  }
}

/** @type {import("./types").Field<string>} */
export const TEXT_FIELD = { write: String, read: String };

/** A field that holds one of these values. @type {<Value>(values: Value[], write?: (value: Value) => string) => import("./types").Field<Value>} */
export const oneOf = (values, write = String) => ({
  write,
  read: (text) => values.find((each) => write(each) === text),
});

/**
 * Gives the function by which the reader chooses. Typing is no step of its own, so `isStep` is false for it.
 * @template {object} Choice
 * @param {Choice} first What is shown where the address says nothing, or nothing that this page has.
 * @param {Fields<Choice>} fields
 * @param {(choice: Choice) => void} draw
 * @returns {(change: Partial<Choice>, isStep?: boolean) => void}
 */
export function followAddress(first, fields, draw) {
  const names = /** @type {(keyof Choice & string)[]} */ (Object.keys(fields));
  const choice = { ...first };
  const read = () => {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const name of names) {
      const text = given.get(name);
      choice[name] = (text === null ? undefined : fields[name].read(text)) ?? first[name];
    }
  };
  const address = () => {
    const pairs = names.map((name) => [name, fields[name].write(choice[name]), fields[name].write(first[name])]);
    return `#${new URLSearchParams(pairs.filter(([, now, atFirst]) => now !== atFirst).map(([name, now]) => [name, now]))}`;
  };
  read();
  addEventListener("popstate", () => {
    read();
    draw(choice);
  });
  let width = document.body.clientWidth;
  new ResizeObserver(() => {
    if (width !== document.body.clientWidth) requestAnimationFrame(() => draw(choice));
    width = document.body.clientWidth;
  }).observe(document.body);

  return (change, isStep = true) => {
    const before = address();
    Object.assign(choice, change);
    try {
      if (address() !== before) history[isStep ? "pushState" : "replaceState"](null, "", address());
    } catch {
      // A page in another's frame, as in JupyterLab, may have no address of its own.
    }
    draw(choice);
  };
}
