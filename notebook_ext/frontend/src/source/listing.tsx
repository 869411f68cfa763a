/** Source listings and diffs. */
import type { ComponentChildren } from "preact";
import { useView } from "../context.ts";
import type { Marks } from "../protocol.ts";
import { isSameLocation } from "../selection.ts";
import { CodeLine } from "../ui/code.tsx";
import { MarkIcon } from "../ui/controls.tsx";
import { useScrollToCurrent } from "../ui/hooks.ts";
import type { Line, Row } from "./align.ts";

interface LineProps {
  file: string;
  line: Line | undefined;
  marks?: Marks;
  /** Whether the listing initially scrolls to this line. */
  isInitial?: boolean;
}

/** Shows one line with its number and mark, or a blank row if `line` is undefined. */
export function SourceLine({ file, line, marks, isInitial }: LineProps) {
  const { dataSource, selection, setSelection } = useView();
  if (!line) return <div class="line filler" />;
  const location = line.origin === null ? null : { file, line: line.origin };
  const mark = location ? marks?.[location.line] : undefined;
  const isCurrent = isSameLocation(location, selection.location);
  const isFaulty = dataSource.summary.report?.findings.some(
    (finding) => finding.isFault && isSameLocation(finding, location),
  );
  return (
    // biome-ignore lint/a11y: the click handler is for the mouse; keyboard users have the line number button
    <div
      class="line"
      style={{ "--hanging-indent": `${Math.min(line.text.length - line.text.trimStart().length + 2, 18)}ch` }}
      data-origin={line.origin}
      data-counterparts={(line.counterparts ?? [line.origin]).join(" ")}
      data-change={line.change}
      data-faulty={isFaulty || undefined}
      data-start={isInitial || undefined}
      aria-current={isCurrent}
      onClick={() => location && !isCurrent && setSelection({ location })}
    >
      {location ? (
        <button type="button" class="number" tabIndex={isCurrent ? 0 : -1} aria-label={`Line ${location.line}`}>
          {location.line}
        </button>
      ) : (
        <span class="number" />
      )}
      <span class="gutter">{mark && <MarkIcon mark={mark} />}</span>
      <CodeLine tokens={line.tokens} textRanges={line.textRanges} />
    </div>
  );
}

interface ListingBoxProps {
  label: string;
  /** The displayed data. The container scrolls to the selected line when it changes. */
  content: unknown;
  children: ComponentChildren;
}

/** Shows a scrollable listing. Hovering highlights a line's counterparts, and arrow keys move the selection. */
export function ListingBox({ label, content, children }: ListingBoxProps) {
  const container = useScrollToCurrent([useView().selection, content]);
  const findLinesByOrigin = (origin: string | undefined) =>
    container.current?.querySelectorAll(`[data-origin="${origin}"]`) ?? [];

  function highlightCounterparts(event: PointerEvent) {
    const hovered = event.type === "pointerover" ? (event.target as Element).closest<HTMLElement>(".line") : null;
    for (const line of container.current?.querySelectorAll("[data-highlighted]") ?? [])
      line.removeAttribute("data-highlighted");
    for (const number of hovered?.dataset.counterparts?.match(/\d+/g) ?? [])
      for (const line of container.current?.querySelectorAll(`[data-counterparts~="${number}"]`) ?? [])
        line.setAttribute("data-highlighted", "");
  }

  function moveSelection(event: KeyboardEvent) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction || !container.current) return;
    const getOrigin = (line: HTMLElement | null) => Number(line?.dataset.origin);
    const origins = [...new Set([...container.current.querySelectorAll<HTMLElement>("[data-origin]")].map(getOrigin))];
    const currentIndex = origins
      .sort((a, b) => a - b)
      .indexOf(getOrigin(container.current.querySelector('[aria-current="true"]')));
    const [next] = findLinesByOrigin(String(origins[currentIndex < 0 ? 0 : currentIndex + direction]));
    next?.querySelector("button")?.click();
    event.preventDefault();
  }

  return (
    <section
      ref={container}
      class="listing"
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable region must be focusable
      tabIndex={0}
      onPointerOver={highlightCounterparts}
      onPointerLeave={highlightCounterparts}
      onKeyDown={moveSelection}
    >
      {children}
    </section>
  );
}

interface DiffProps {
  file: string;
  marks: Marks;
  rows: Row[];
  titles: [before: string, after: string];
}

/** Shows `rows` as a two-column diff. */
export function SideBySide({ file, marks, rows, titles }: DiffProps) {
  return (
    <div class="side-by-side">
      <div class="column-title">{titles[0]}</div>
      <div class="column-title">{titles[1]}</div>
      {rows.map(({ before, after }) => (
        <>
          <SourceLine file={file} line={before} marks={marks} />
          <SourceLine file={file} line={after} />
        </>
      ))}
    </div>
  );
}

/** Shows `rows` as a unified diff. */
export function Unified({ file, marks, rows }: DiffProps) {
  const lines: Line[] = [];
  const additions: Line[] = [];
  for (const { before, after } of rows) {
    const isUnchanged = before && after && !before.change && !after.change;
    if (isUnchanged) lines.push(...additions.splice(0), after);
    else {
      if (before) lines.push(before);
      if (after) additions.push(after);
    }
  }
  return (
    <div class="unified">
      {[...lines, ...additions].map((line, i) => (
        <SourceLine key={i} file={file} line={line} marks={line.change === "added" ? undefined : marks} />
      ))}
    </div>
  );
}
