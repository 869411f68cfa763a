/** Line alignment of two listings of a function. */
import { diffArrays } from "diff";
import { createRange } from "../math.ts";
import type { Listing } from "../protocol.ts";
import { highlightSource, joinTokens, type TextRange, type Token } from "../ui/code.tsx";
import { formatCount } from "../ui/format.ts";

/** A highlighted line, with its changes in a diff. */
export interface Line {
  tokens: Token[];
  text: string;
  /** The line number in the user's file; null for a generated line. */
  origin: number | null;
  /** The lines of the user's file that this line implements. By default it is only `origin`. */
  counterparts?: number[];
  change?: "removed" | "added";
  textRanges?: TextRange[];
}

/** A row of a diff. A removed line has no `after`, and an added line has no `before`. */
export interface Row {
  before?: Line;
  after?: Line;
}

/** Returns a listing of the user's `text`, which starts at line `firstLine`. */
export function createOriginalListing(text: string, firstLine: number): Listing {
  return { text, origins: createRange(firstLine, firstLine + text.split("\n").length), counterparts: [] };
}

/** Returns the highlighted lines of a listing, dedented so that a method aligns with its conversion. */
export function splitListing({ text, origins, counterparts }: Listing): Line[] {
  const indent = text.match(/^[ \t]*/)?.[0] ?? "";
  const lines = text.trimEnd().split("\n");
  const dedentedLines = lines.map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line));
  return highlightSource(dedentedLines.join("\n")).map((tokens, i) => ({
    tokens,
    text: joinTokens(tokens),
    origin: origins[i] ?? null,
    counterparts: counterparts[i],
  }));
}

/** Returns an unnumbered comment that replaces `lineCount` lines. */
export function createOmissionLine(lineCount: number): Line {
  return splitListing({ text: `# … ${formatCount(lineCount, "line")} left out`, origins: [null], counterparts: [] })[0];
}

/** Pairs lines by text, and the remaining ones by origin. Generated blank lines are omitted. */
export function alignLines(before: Line[], after: Line[]): Row[] {
  const hasSameText = (a: Line, b: Line) =>
    a.text.trim() === b.text.trim() && (a.origin === b.origin || a.origin === null || b.origin === null);
  const hasSameOrigin = (a: Line, b: Line) => a.origin !== null && a.origin === b.origin && hasSimilarNames(a, b);
  const [beforeLines, afterLines] = [before, after].map((lines) =>
    lines.filter((line) => line.origin !== null || line.text),
  );
  return pairLines(beforeLines, afterLines, hasSameText, (removedLines, addedLines) =>
    pairLines(removedLines, addedLines, hasSameOrigin, buildUnpairedRows),
  );
}

/** Returns whether two lines share half of their names. This selects one of several lines with the same origin. */
function hasSimilarNames(a: Line, b: Line): boolean {
  const collectNames = (line: Line) => new Set(line.text.replace(/#.*/, "").match(/[\p{L}\p{N}_]+/gu));
  const [shorter, longer] = [collectNames(a), collectNames(b)].sort((x, y) => x.size - y.size);
  return [...shorter].filter((name) => longer.has(name)).length * 2 >= shorter.size;
}

function pairLines(
  before: Line[],
  after: Line[],
  comparator: (a: Line, b: Line) => boolean,
  pairUnmatched: (before: Line[], after: Line[]) => Row[],
): Row[] {
  const rows: Row[] = [];
  let [beforeIndex, afterIndex, beforeStart, afterStart] = [0, 0, 0, 0];
  for (const { added, removed, count } of diffArrays(before, after, { comparator })) {
    if (added) afterIndex += count;
    else if (removed) beforeIndex += count;
    else {
      rows.push(...pairUnmatched(before.slice(beforeStart, beforeIndex), after.slice(afterStart, afterIndex)));
      for (let i = 0; i < count; i++) rows.push(buildPairedRow(before[beforeIndex++], after[afterIndex++]));
      [beforeStart, afterStart] = [beforeIndex, afterIndex];
    }
  }
  return [...rows, ...pairUnmatched(before.slice(beforeStart), after.slice(afterStart))];
}

function buildUnpairedRows(before: Line[], after: Line[]): Row[] {
  // Parsing removes comments and blank lines before the first pass, so they are not marked as changes.
  const markChange = (line: Line | undefined, change: Line["change"]) =>
    line && (/^\s*(#|$)/.test(line.text) ? line : { ...line, change });
  return createRange(0, Math.max(before.length, after.length)).map((i) => ({
    before: markChange(before[i], "removed"),
    after: markChange(after[i], "added"),
  }));
}

function buildPairedRow(before: Line, after: Line): Row {
  const [oldWords, newWords] = [splitWords(before), splitWords(after)];
  const textRanges = { del: [] as TextRange[], ins: [] as TextRange[] };
  const parts = diffArrays(oldWords, newWords, { comparator: (a, b) => a.text === b.text });
  for (const { added, removed, value: words } of parts) {
    const [firstLine, last] = [words[0], words[words.length - 1]];
    const tag = added ? "ins" : "del";
    if (added || removed) textRanges[tag].push({ start: firstLine.start, stop: last.start + last.text.length, tag });
  }
  if (!textRanges.del.length && !textRanges.ins.length) return { before, after };
  return {
    before: { ...before, change: "removed", textRanges: textRanges.del },
    after: { ...after, change: "added", textRanges: textRanges.ins },
  };
}

/** Returns the names, numbers and symbols of a line, without comments. Quotes are normalized. */
function splitWords({ tokens }: Line): { text: string; start: number }[] {
  const code = joinTokens(tokens.filter((token) => token.kind !== "comment")).replaceAll('"', "'");
  return [...code.matchAll(/[\p{L}\p{N}_]+|\S/gu)].map((match) => ({ text: match[0], start: match.index }));
}
