/** The Type hints tab. */
import { useMemo } from "preact/hooks";
import { useView } from "../context.ts";
import { usePart } from "../data/loading.ts";
import type { Conversion, SourcePart, TypeHint } from "../protocol.ts";
import { isSameLocation } from "../selection.ts";
import { createOmissionLine, type Line } from "../source/align.ts";
import { ListingBox, SourceLine } from "../source/listing.tsx";
import { highlightSource, joinTokens, type TextRange } from "../ui/code.tsx";
import { EmptyState, FormattedText, getFileLabel, LoadingIndicator, LocationButton } from "../ui/controls.tsx";
import { formatCount } from "../ui/format.ts";

const MAX_RUN_LENGTH = 12;

/** Shows each removed type hint, struck through in the original source. */
export function HintsTab() {
  const source = usePart("source");
  return source.data ? <Hints source={source.data} /> : <LoadingIndicator asyncData={source} />;
}

function Hints({ source: { conversions } }: { source: SourcePart }) {
  const annotatedFunctions = conversions.filter(({ hints }) => hints.length);
  if (!conversions.length) return <EmptyState>No function was rewritten, so no type hint was removed.</EmptyState>;
  if (!annotatedFunctions.length) return <EmptyState>No converted function has a type hint.</EmptyState>;
  const hints = annotatedFunctions.flatMap((conversion) => conversion.hints);
  const failingCount = hints.filter(isFailing).length;
  const fieldCount = hints.filter((hint) => hint.isClassField).length;
  return (
    <>
      <p class="toolbar">
        Conversion removed {formatCount(hints.length, "hint")} from {formatCount(annotatedFunctions.length, "function")}
        .{" "}
        {failingCount
          ? `${failingCount} would have failed if evaluated at run time.`
          : "None would have failed at run time."}
        {fieldCount > 0 && ` The removal deleted ${formatCount(fieldCount, "field")} of a class.`}
      </p>
      <ListingBox label="Removed type hints" content={conversions}>
        {annotatedFunctions.map((conversion, i) => (
          <FunctionHints key={i} conversion={conversion} />
        ))}
      </ListingBox>
    </>
  );
}

function FunctionHints({ conversion }: { conversion: Conversion }) {
  const { dataSource, selection } = useView();
  const { file, hints } = conversion;
  const lines = useMemo(() => omitDistantLines(buildStrikethroughLines(conversion)), [conversion]);
  return (
    <section class="hints">
      <div class="column-title">
        {conversion.name} · {getFileLabel(dataSource.summary, file)}
      </div>
      <div>
        {lines.map((line, i) => (
          <SourceLine key={i} file={file} line={line} />
        ))}
      </div>
      <table>
        <thead>
          <tr>
            <th>Where</th>
            <th>Kind</th>
            <th>Hint</th>
            <th>At run time</th>
          </tr>
        </thead>
        <tbody>
          {hints.map((hint, i) => {
            const location = { file, line: hint.line };
            return (
              <tr key={i} aria-current={isSameLocation(location, selection.location)}>
                <td>
                  <LocationButton location={location} selection={{ location }} omitsFile />
                </td>
                <td>{hint.kind}</td>
                <td class="figure">
                  <span class="muted">{hint.kind === "return" ? "-> " : `${hint.target}: `}</span>
                  {hint.text}
                </td>
                <td class={isFailing(hint) || hint.isClassField ? "would-fail" : "muted"}>
                  <FormattedText text={describeHintStatus(hint)} />
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </section>
  );
}

function isFailing(hint: TypeHint): boolean {
  return hint.undefinedNames.length > 0 || hint.error !== "";
}

function describeHintStatus(hint: TypeHint): string {
  if (hint.isClassField) return `✕ its removal deletes the field \`${hint.target}\``;
  if (hint.error) return `✕ would fail: ${hint.error}`;
  const names = hint.undefinedNames.map((name) => `\`${name}\``).join(", ");
  return names ? `✕ would fail: ${names} ${hint.undefinedNames.length > 1 ? "are" : "is"} not defined` : "harmless";
}

/** Replaces each long run of lines without a hint with one comment, so that the table of hints stays in view. */
function omitDistantLines(lines: Line[]): Line[] {
  const retainedLines: Line[] = [];
  for (let start = 0; start < lines.length;) {
    const hintIndex = lines.findIndex((line, i) => i >= start && line.textRanges?.length);
    const stop = hintIndex < 0 ? lines.length : hintIndex;
    const run = lines.slice(start, stop);
    if (run.length > MAX_RUN_LENGTH) run.splice(1, run.length - 2, createOmissionLine(run.length - 2));
    retainedLines.push(...run, ...lines.slice(stop, stop + 1));
    start = stop + 1;
  }
  return retainedLines;
}

function buildStrikethroughLines({ original, line: firstLine, hints }: Conversion): Line[] {
  return highlightSource(original.trimEnd()).map<Line>((tokens, i) => {
    const [origin, text] = [firstLine + i, joinTokens(tokens)];
    // Python counts code points, whereas JavaScript counts UTF-16 code units.
    const getUtf16Offset = (column: number) => [...text].slice(0, column).join("").length;
    const textRanges = hints
      .filter((hint) => hint.line <= origin && origin <= hint.endLine)
      .map<TextRange>((hint) => ({
        start: origin === hint.line ? getUtf16Offset(hint.column) : text.length - text.trimStart().length,
        stop: origin === hint.endLine ? getUtf16Offset(hint.endColumn) : text.length,
        tag: "del",
        title: `${hint.kind} hint`,
      }));
    return { tokens, text, origin, textRanges: textRanges.sort((a, b) => a.start - b.start) };
  });
}
