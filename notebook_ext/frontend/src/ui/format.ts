/** Formatting of numbers, shapes and labels. */

/** Returns `count` and `noun`, pluralized: "1,024 ops". */
export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Returns the label of a call. The index `call` starts at 0, and labels start at 1. */
export function formatCallName(call: number): string {
  return `call ${call + 1}`;
}

/** Returns the label of the zero-based `iterations` of nested loops, or "" outside any loop. Labels start at 1. */
export function formatIterations(iterations: number[]): string {
  return iterations.length ? `iteration ${iterations.map((index) => index + 1).join(" / ")}` : "";
}

/** Returns `value` with `digits` significant digits. Below 1e6, the integer part is never rounded to zeros, and null is a dash. */
export function formatNumber(value: number | null, digits = 4): string {
  if (value === null) return "–";
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "Inf");
  const magnitude = Math.abs(value);
  const rounded = magnitude >= 10 ** digits && magnitude < 1e6 ? Math.round(value) : Number(value.toPrecision(digits));
  if (magnitude === 0 || (magnitude >= 1e-3 && magnitude < 1e6))
    return String(Number.isInteger(value) ? value : rounded);
  return rounded.toExponential().replace("e+", "e");
}

/** Returns `shape` as a list, with "?" for a dynamic dimension. */
export function formatShape(shape: (number | null)[]): string {
  return `[${shape.map((size) => size ?? "?").join(", ")}]`;
}

/** Truncates `text` to `maxLength` in the middle, since layer paths differ mostly at the end. */
export function truncateMiddle(text: string, maxLength: number): string {
  const headLength = Math.floor(maxLength / 3);
  return text.length > maxLength ? `${text.slice(0, headLength)}…${text.slice(headLength + 1 - maxLength)}` : text;
}
