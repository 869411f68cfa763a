/** The results in the header that only some reports have: stages, checked calls and exported files. */
import { useRef } from "preact/hooks";
import { useView } from "./context.ts";
import type { CheckedCall, ReportSummary, Stage } from "./protocol.ts";
import { FormattedText } from "./ui/controls.tsx";
import { formatCallName, formatCount, formatNumber } from "./ui/format.ts";
import { useSize } from "./ui/hooks.ts";
import { VERDICT_SIGNS } from "./ui/marks.ts";
import { BOTTOM, ErrorAxis, getErrorY, HEIGHT, LEFT } from "./values/error_axis.tsx";

const MARKER_RADIUS = 4;
const MARGIN = 14;

/** Shows the stages as a row, in which the first one that differs is marked. */
export function Stages({ stages }: { stages: Stage[] }) {
  if (!stages.length) return null;
  return (
    <ol class="stages" aria-label="Stages">
      {stages.map(({ name, verdict, isFirstDiffering }) => (
        <li key={name} aria-current={isFirstDiffering}>
          <span data-verdict={verdict ?? "not-run"}>
            <b>{name}</b> {verdict ? `${VERDICT_SIGNS[verdict]} ${verdict}` : "not run"}
            {isFirstDiffering && ", first to differ"}
          </span>
        </li>
      ))}
    </ol>
  );
}

/** Shows the converter of an export, and the files that it wrote. */
export function ExportResult({ report: { exportResult, files } }: { report: ReportSummary }) {
  if (!exportResult && !files.length) return null;
  return (
    <section class="export" aria-label="Export">
      {exportResult}
      {files.map((file) => (
        <code key={file}>{file}</code>
      ))}
    </section>
  );
}

function formatError({ error, verdict }: CheckedCall): string {
  return error === null && verdict !== "match" ? "not measurable" : formatNumber(error, 2);
}

/** Shows the error of each checked call of a watched function, as a plot and as a table. */
export function CheckedCalls({ report: { checkedCalls, callCount } }: { report: ReportSummary }) {
  const { setSelection } = useView();
  const container = useRef<HTMLDivElement>(null);
  const plotWidth = Math.max(useSize(container).width - LEFT - MARGIN, 2 * MARGIN);
  const lastIndex = Math.max(callCount - 1, checkedCalls.at(-1)?.index ?? 0);
  const getCallX = (index: number) => LEFT + MARGIN + (index / Math.max(lastIndex, 1)) * (plotWidth - 2 * MARGIN);
  // As in the Values tab, a difference without a numeric error is at the top.
  const getCallY = ({ error, verdict }: CheckedCall) =>
    getErrorY(error || (verdict === "diverged" || verdict === "failed" ? Infinity : 0));
  const showValues = ({ stepIndex }: CheckedCall) => stepIndex !== null && setSelection({ stepIndex }, "Values");
  const firstDiffering = checkedCalls.find(({ verdict }) => verdict === "diverged" || verdict === "failed");
  return (
    <section class="checked-calls" aria-label="Checked calls">
      <div class="plot" ref={container}>
        <svg height={HEIGHT + 12} role="img" aria-label="Error over the calls">
          <ErrorAxis width={plotWidth} />
          {[...new Set([0, lastIndex])].map((index) => (
            <text key={index} x={getCallX(index)} y={BOTTOM + 18} text-anchor={index ? "end" : "start"}>
              {formatCallName(index)}
            </text>
          ))}
          {firstDiffering && (
            <g class="first-differing" transform={`translate(${getCallX(firstDiffering.index)} 0)`}>
              <line y1={4} y2={BOTTOM} />
              <text y={12} {...(firstDiffering.index > lastIndex / 2 ? { x: -6, "text-anchor": "end" } : { x: 6 })}>
                first differs in {formatCallName(firstDiffering.index)}
              </text>
            </g>
          )}
          {checkedCalls.map((call) => (
            // biome-ignore lint/a11y/noStaticElementInteractions: keyboard users have the buttons of the table
            <circle
              key={call.index}
              cx={getCallX(call.index)}
              cy={getCallY(call)}
              r={call.stepIndex === null ? MARKER_RADIUS : 1.5 * MARKER_RADIUS}
              data-verdict={call.verdict}
              data-has-values={call.stepIndex !== null}
              onClick={() => showValues(call)}
            >
              <title>{`${formatCallName(call.index)}: ${call.verdict}, error ${formatError(call)}`}</title>
            </circle>
          ))}
        </svg>
      </div>
      <details>
        <summary>
          Checked {checkedCalls.length.toLocaleString("en")} of {formatCount(callCount, "call")}
        </summary>
        <div class="call-table">
          <table>
            <thead>
              <tr>
                <th>Call</th>
                <th>Verdict</th>
                <th>Error</th>
                <th>Reason for the check</th>
              </tr>
            </thead>
            <tbody>
              {checkedCalls.map((call) => (
                <tr key={call.index} data-verdict={call.verdict}>
                  <td>
                    {call.stepIndex === null ? (
                      formatCallName(call.index)
                    ) : (
                      <button type="button" class="link" title="Show its values" onClick={() => showValues(call)}>
                        {formatCallName(call.index)}
                      </button>
                    )}
                  </td>
                  <td class="badge">{`${VERDICT_SIGNS[call.verdict]} ${call.verdict}`}</td>
                  <td class="figure">{formatError(call)}</td>
                  <td>
                    <FormattedText text={call.reason} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </details>
    </section>
  );
}
