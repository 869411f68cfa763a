/** The header above the tabs. */
import { useState } from "preact/hooks";
import { useView } from "./context.ts";
import { useAsyncData } from "./data/loading.ts";
import type { Finding, ReportSummary } from "./protocol.ts";
import { CheckedCalls, ExportResult, Stages } from "./results.tsx";
import { createSelection, isSameLocation } from "./selection.ts";
import { Code } from "./ui/code.tsx";
import { CopyButton, FormattedText, LocationButton } from "./ui/controls.tsx";
import { formatCount } from "./ui/format.ts";
import { VERDICT_SIGNS } from "./ui/marks.ts";

const MODE_LABELS: Record<string, string> = { ast: "AST mode", sot: "SOT mode" };
const MAX_EXPANDED_NOTE_COUNT = 2; // below findings
const INITIAL_FINDING_COUNT = 4;

/** Shows the verdict, the findings and the notes. */
export function Header() {
  const { title, report, environment } = useView().dataSource.summary;
  return (
    <header data-verdict={report?.verdict}>
      <div class="headline">
        {report && (
          <span class="verdict">
            <span aria-hidden="true">{VERDICT_SIGNS[report.verdict]}</span>
            <span>{report.verdict}</span>
          </span>
        )}
        <span class="title">{title}</span>
        <span class="muted align-end">{report && `${report.engine} · ${MODE_LABELS[report.mode] ?? report.mode}`}</span>
        {environment.type === "page" && <ThemeButton />}
      </div>
      {report && (
        <>
          <p>
            <FormattedText text={report.summary} />
          </p>
          <Stages stages={report.stages} />
          <ExportResult report={report} />
          {report.checkedCalls.length > 0 && <CheckedCalls report={report} />}
          <Findings report={report} />
          <Notes
            notes={report.notes}
            isExpanded={!report.findings.length || report.notes.length <= MAX_EXPANDED_NOTE_COUNT}
          />
        </>
      )}
    </header>
  );
}

/** Shows the theme toggle of an offline page. A widget uses the notebook's theme. */
function ThemeButton() {
  function toggleTheme() {
    const { dataset } = document.body;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  }
  return (
    <button type="button" aria-label="Switch theme" title="Switch between light and dark" onClick={toggleTheme}>
      ◐
    </button>
  );
}

function Notes({ notes, isExpanded }: { notes: string[]; isExpanded: boolean }) {
  if (!notes.length) return null;
  return (
    <details class="notes" open={isExpanded}>
      <summary>{formatCount(notes.length, "note")} on this verdict</summary>
      <ul>
        {notes.map((note) => (
          <li key={note}>
            <FormattedText text={note} />
          </li>
        ))}
      </ul>
    </details>
  );
}

function Findings({ report: { findings } }: { report: ReportSummary }) {
  const { selection, setSelection } = useView();
  const [expandedIndex, setExpandedIndex] = useState(0);
  const [visibleCount, setVisibleCount] = useState(INITIAL_FINDING_COUNT);
  function expandFinding(index: number) {
    setExpandedIndex(index);
    setSelection(createSelection(findings[index]));
  }
  return (
    <>
      {findings.slice(0, visibleCount).map((finding, i) => (
        <article
          key={i}
          class="finding"
          data-fault={finding.isFault}
          aria-current={isSameLocation(finding, selection.location)}
          aria-label={`Finding ${i + 1}`}
        >
          <div class="finding-location">
            {findings.length > 1 && <span class="finding-number">{i + 1}.</span>}
            <LocationButton
              location={finding}
              selection={createSelection(finding)}
              onClick={() => setExpandedIndex(i)}
            />
            <Code text={finding.code} />
            {i !== expandedIndex && (
              <button type="button" class="link preview" aria-expanded={false} onClick={() => expandFinding(i)}>
                ▸ {finding.message.replaceAll("`", "")}
              </button>
            )}
            <span class="chips align-end">
              <span class="chip">{finding.cause}</span>
              {finding.evidence && (
                <span class="chip" data-evidence={finding.evidence} title="The evidence for this cause">
                  {finding.evidenceLabel}
                </span>
              )}
            </span>
          </div>
          {i === expandedIndex && <FindingDetails finding={finding} findingIndex={i} />}
        </article>
      ))}
      {findings.length > visibleCount && (
        <button type="button" class="link" onClick={() => setVisibleCount(findings.length)}>
          Show {formatCount(findings.length - visibleCount, "more finding")}
        </button>
      )}
    </>
  );
}

interface FindingProps {
  finding: Finding;
  findingIndex: number;
}

function FindingDetails({ finding, findingIndex }: FindingProps) {
  const { selection } = useView();
  const [message, ...engineLines] = finding.message.split("\n"); // the remaining lines quote the engine's error
  return (
    <div class="explanation">
      <p class="message">
        <FormattedText text={message} />
      </p>
      {engineLines.length > 0 && <pre class="muted">{engineLines.join("\n")}</pre>}
      {finding.chain.length > 0 && (
        <section>
          <h4>Evidence</h4>
          <ol class="chain" aria-label="Evidence">
            {finding.chain.map((link, i) => (
              <li key={i} aria-current={isSameLocation(link, selection.location)}>
                <LocationButton
                  location={link}
                  selection={createSelection(link)}
                  omitsFile={link.file === finding.file}
                />
                <Code text={link.code} />
                <span class="muted" title={link.note.replaceAll("`", "")}>
                  <FormattedText text={link.note} />
                </span>
              </li>
            ))}
          </ol>
        </section>
      )}
      {finding.fix && (
        <section>
          <h4>Fix</h4>
          <p>
            <FormattedText text={finding.fix} />
          </p>
        </section>
      )}
      {finding.patch && <Patch patch={finding.patch} finding={finding} findingIndex={findingIndex} />}
      {finding.detail && (
        <details>
          <summary>Full error</summary>
          <pre class="detail">{finding.detail}</pre>
        </details>
      )}
    </div>
  );
}

function CopyCellButton({ findingIndex }: { findingIndex: number }) {
  const { dataSource } = useView();
  const cell = useAsyncData(
    async () => dataSource.loadPatchedCell?.(findingIndex),
    [dataSource, findingIndex],
    findingIndex,
  );
  if (cell.data) return <CopyButton text={cell.data} label="Copy corrected cell" />;
  return <span class="muted waiting">{cell.error ?? "Waiting for the kernel…"}</span>;
}

function Patch({ patch, finding: { file, patchResult }, findingIndex }: FindingProps & { patch: string }) {
  const { environment } = useView().dataSource.summary;
  const isInCell = environment.type === "notebook" && environment.cellFiles.includes(file);
  const lines = patch.trimEnd().split("\n");
  const changeByPrefix: Record<string, string> = { "-": "removed", "+": "added", "@": "hunk" };
  return (
    <section>
      <h4>Patch</h4>
      <div class="patch">
        <div class="patch-lines">
          {lines.slice(lines.findIndex((line) => line.startsWith("@@")) + 1).map((line, i) => (
            <div key={i} data-change={changeByPrefix[line[0]]}>
              {line}
            </div>
          ))}
        </div>
        <div class="patch-actions">
          {isInCell ? <CopyCellButton findingIndex={findingIndex} /> : <CopyButton text={patch} label="Copy patch" />}
          <span class="muted">
            <FormattedText text={`${patchResult}.`} />
          </span>
        </div>
      </div>
    </section>
  );
}
