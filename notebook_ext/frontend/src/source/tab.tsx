/** The Source tab. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useView } from "../context.ts";
import { usePart } from "../data/loading.ts";
import type { Conversion, Marks, SourceFile, SourceLocation, SourcePart } from "../protocol.ts";
import { ButtonGroup, EmptyState, FormattedText, getFileLabel, Legend, LoadingIndicator } from "../ui/controls.tsx";
import { useOverride, useSize } from "../ui/hooks.ts";
import { alignLines, createOmissionLine, createOriginalListing, type Line, splitListing } from "./align.ts";
import { ListingBox, SideBySide, SourceLine, Unified } from "./listing.tsx";

type DiffLayout = "Side by side" | "Unified";

const ALL_PASSES = "All passes";
const MIN_SIDE_BY_SIDE_WIDTH = 640;

/** Shows a function and its conversion, for one pass or for all, or a complete file. */
export function SourceTab() {
  const source = usePart("source");
  if (!source.data) return <LoadingIndicator asyncData={source} />;
  if (!source.data.files.length && !source.data.conversions.length)
    return <EmptyState>No source was recorded.</EmptyState>;
  return <Sources source={source.data} />;
}

function containsLocation(conversion: Conversion, location: SourceLocation | null | undefined): boolean {
  const lineCount = conversion.original.trimEnd().split("\n").length;
  return (
    location?.file === conversion.file &&
    location.line >= conversion.line &&
    location.line < conversion.line + lineCount
  );
}

function Sources({ source: { conversions, files } }: { source: SourcePart }) {
  const { dataSource, selection } = useView();
  const documents = [...conversions, ...files];
  const containsSelection = (sourceDocument: Conversion | SourceFile) =>
    "passes" in sourceDocument
      ? containsLocation(sourceDocument, selection.location)
      : sourceDocument.file === selection.location?.file;
  // Keep the previous document if it contains the selection.
  const previousDocument = useRef<Conversion | SourceFile>(null);
  const selectedDocument =
    previousDocument.current && containsSelection(previousDocument.current)
      ? previousDocument.current
      : documents.find(containsSelection);
  const [sourceDocument, setSourceDocument] = useOverride(
    selectedDocument ?? previousDocument.current ?? documents[0],
    selection,
  );
  useLayoutEffect(() => {
    previousDocument.current = sourceDocument;
  });

  const toolbar = useRef<HTMLDivElement>(null);
  const { width } = useSize(toolbar);
  const [layout, setLayout] = useOverride<DiffLayout>(
    width && width < MIN_SIDE_BY_SIDE_WIDTH ? "Unified" : "Side by side",
    null,
  );
  const marks = files.find(({ file }) => file === sourceDocument.file)?.marks ?? {};
  const renderOption = (item: Conversion | SourceFile) => (
    <option value={documents.indexOf(item)}>
      {"passes" in item ? item.name : getFileLabel(dataSource.summary, item.file)}
    </option>
  );
  return (
    <>
      <div class="toolbar" ref={toolbar}>
        <select
          aria-label="Function"
          value={documents.indexOf(sourceDocument)}
          onChange={(event) => setSourceDocument(documents[Number(event.currentTarget.value)])}
        >
          {conversions.length > 0 && <optgroup label="Converted functions">{conversions.map(renderOption)}</optgroup>}
          <optgroup label="Files">{files.map(renderOption)}</optgroup>
        </select>
        {"passes" in sourceDocument && (
          <ButtonGroup label="Layout" options={["Side by side", "Unified"]} selected={layout} onSelect={setLayout} />
        )}
        <Legend marks={Object.values(marks)} />
      </div>
      {"passes" in sourceDocument ? (
        <Passes conversion={sourceDocument} marks={marks} layout={layout} />
      ) : (
        <WholeFile
          source={sourceDocument}
          hasConversion={conversions.some(({ file }) => file === sourceDocument.file)}
        />
      )}
    </>
  );
}

function Passes({ conversion, marks, layout }: { conversion: Conversion; marks: Marks; layout: DiffLayout }) {
  const [selectedPassName, setSelectedPassName] = useState(ALL_PASSES);
  const { passes, parsed, unchangedPassCount } = conversion;
  const passIndex = passes.findIndex(({ name }) => name === selectedPassName);
  const pass = passIndex < 0 ? undefined : passes[passIndex];
  const rows = useMemo(() => {
    const before = pass
      ? (passes[passIndex - 1] ?? parsed)
      : createOriginalListing(conversion.original, conversion.line);
    return alignLines(splitListing(before), splitListing(pass ?? passes.at(-1) ?? parsed));
  }, [conversion, parsed, passes, pass, passIndex]);
  const Diff = layout === "Unified" ? Unified : SideBySide;
  const hiddenPassesText = ` Passes that changed nothing are hidden (${unchangedPassCount} of ${unchangedPassCount + passes.length}).`;
  const allPassesText = `Your code, and what it was converted to.${unchangedPassCount ? hiddenPassesText : ""}`;
  return (
    <>
      <div class="passes">
        <ButtonGroup
          label="Pass"
          options={[ALL_PASSES, ...passes.map(({ name }) => name)]}
          selected={pass?.name ?? ALL_PASSES}
          onSelect={setSelectedPassName}
        />
        <p class="muted">
          <FormattedText text={pass?.purpose ?? allPassesText} />
        </p>
      </div>
      <ListingBox label="Source code" content={rows}>
        <Diff
          file={conversion.file}
          marks={marks}
          rows={rows}
          titles={pass ? [`Before ${pass.name}`, `After ${pass.name}`] : ["Original", "Converted"]}
        />
      </ListingBox>
    </>
  );
}

/** Returns the lines of `source`, with one unnumbered comment in place of each omitted range. */
function listSourceLines({ text, omittedRanges }: SourceFile): Line[] {
  const lines = splitListing(createOriginalListing(text, 1));
  for (const { first, last } of omittedRanges.toReversed())
    lines.splice(first - 1, last - first + 1, createOmissionLine(last - first + 1));
  return lines;
}

function WholeFile({ source, hasConversion }: { source: SourceFile; hasConversion: boolean }) {
  const { dataSource, selection } = useView();
  const explanation =
    dataSource.summary.report?.mode === "sot"
      ? "SOT works on bytecode, and rewrites no source."
      : "The converter rewrote nothing in this file.";
  const lines = useMemo(() => listSourceLines(source), [source]);
  const initialLine = selection.location?.file === source.file ? undefined : Number(Object.keys(source.marks)[0]);
  return (
    <>
      {!hasConversion && <p class="passes muted">{explanation}</p>}
      <ListingBox label="Source code" content={source}>
        {lines.map((line, i) => (
          <SourceLine
            key={i}
            file={source.file}
            line={line}
            marks={source.marks}
            isInitial={line.origin === initialLine}
          />
        ))}
      </ListingBox>
    </>
  );
}
