// Figures, worded as the text reports word them.

/** @param {number | null} bytes */
export function sizeText(bytes) {
  if (bytes === null) return "unknown";
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  let prefix = 0;
  for (; value >= 1023.5; prefix++) value /= 1024;
  return `${value.toFixed(value < 99.95 ? 1 : 0)} ${"KMGTPE"[prefix]}iB`;
}

/** @param {number} seconds */
export function timeText(seconds) {
  if (seconds < 0.9995) return `${Math.round(Math.max(seconds, 0) * 1000)} ms`;
  if (seconds < 99.95) return `${seconds.toFixed(1)} s`;
  if (seconds < 6000) return `${(seconds / 60).toFixed(1)} min`;
  if (seconds < 3 * 86400) return `${(seconds / 3600).toFixed(1)} h`;
  return `${countText(seconds / 86400)} days`;
}

/** @type {(count: number) => string} */
export const countText = d3.format(",.0f");

/** @type {(count: number) => string} */
export const objectsText = (count) => `${countText(count)} object${count === 1 ? "" : "s"}`;

/** @type {(value: number, error: number, text: (value: number) => string) => string} */
export function estimateText(value, error, text) {
  if (error === 0) return text(value);
  if (error >= value) return `< ${text(value + error)}`;
  return `${text(value)} ±${Math.max(1, Math.round((100 * error) / value))}%`;
}

/** @param {number} unixS */
export const dateText = (unixS) => new Date(unixS * 1000).toISOString().slice(0, 16).replace("T", " ");
