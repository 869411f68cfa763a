/** The error plot of the Values tab. */
import { useCallback, useMemo, useRef } from "preact/hooks";
import { clamp } from "../math.ts";
import type { StepsPart } from "../protocol.ts";
import { formatCallName } from "../ui/format.ts";
import { useSize } from "../ui/hooks.ts";
import { getSeverity } from "../ui/marks.ts";
import { BOTTOM, ErrorAxis, getErrorY, HEIGHT, LEFT, TOP } from "./error_axis.tsx";
import { getColumnValue } from "./steps.ts";

const RIGHT = 10;

/** Returns the error of a step, or Infinity for a mismatch without a numeric error, such as a shape mismatch. */
function getPlottedError(steps: StepsPart, stepIndex: number): number {
  return steps.error[stepIndex] || (getColumnValue(steps.status, stepIndex).isMismatch ? Infinity : 0);
}

function findWorstStepPerColumn(steps: StepsPart, columnCount: number): number[] {
  const severities = steps.status.values.map(getSeverity);
  const worstSteps: number[] = [];
  steps.status.indices.forEach((valueIndex, stepIndex) => {
    const column = Math.floor((stepIndex * columnCount) / steps.call.length);
    const previousWorst = worstSteps[column] ?? stepIndex;
    const order =
      severities[valueIndex] - severities[steps.status.indices[previousWorst]] ||
      (steps.error[stepIndex] ?? 0) - (steps.error[previousWorst] ?? 0);
    worstSteps[column] = order > 0 ? stepIndex : previousWorst;
  });
  return worstSteps;
}

interface PlotProps {
  steps: StepsPart;
  currentIndex: number | undefined;
  onSelect(stepIndex: number): void;
}

/** Shows the error of each step on a log scale. If steps share a column, it shows the most severe one. */
export function ErrorPlot({ steps, currentIndex, onSelect }: PlotProps) {
  const container = useRef<HTMLDivElement>(null);
  const plotWidth = Math.max(useSize(container).width - LEFT - RIGHT, 2);
  const stepCount = steps.call.length;
  const getStepX = useCallback(
    (stepIndex: number) => LEFT + ((stepIndex + 0.5) / stepCount) * plotWidth,
    [stepCount, plotWidth],
  );
  const worstSteps = useMemo(
    () => findWorstStepPerColumn(steps, Math.min(stepCount, Math.floor(plotWidth / 2))),
    [steps, stepCount, plotWidth],
  );
  const columnWidth = plotWidth / worstSteps.length;

  const marks = useMemo(() => {
    const bars = steps.status.values.map(() => "");
    const width = columnWidth < 4 ? columnWidth : Math.min(columnWidth - 1, 14);
    worstSteps.forEach((stepIndex, column) => {
      const [x, y] = [LEFT + (column + 0.5) * columnWidth - width / 2, getErrorY(getPlottedError(steps, stepIndex))];
      bars[steps.status.indices[stepIndex]] += `M${x},${BOTTOM + 3}V${y}h${width}V${BOTTOM + 3}z`;
    });
    const callBoundarySteps = worstSteps.filter(
      (stepIndex, i) => i === 0 || steps.call[stepIndex] !== steps.call[worstSteps[i - 1]],
    );
    const callStarts =
      callBoundarySteps.length > plotWidth / 60
        ? []
        : callBoundarySteps.map((stepIndex) => steps.call.indexOf(steps.call[stepIndex]));
    return (
      <>
        {callStarts.map((stepIndex) => (
          <g key={stepIndex} transform={`translate(${getStepX(stepIndex - 0.5)} 0)`}>
            <line y1={4} y2={BOTTOM} />
            <text x={5} y={13}>
              {formatCallName(steps.call[stepIndex])}
            </text>
          </g>
        ))}
        {bars.map((path, valueIndex) => (
          <path key={valueIndex} d={path} data-mark={steps.status.values[valueIndex].name} />
        ))}
      </>
    );
  }, [steps, worstSteps, columnWidth, plotWidth, getStepX]);

  function selectStepAtPointer(event: PointerEvent) {
    const x = event.clientX - (container.current?.getBoundingClientRect().left ?? 0) - LEFT;
    if (event.buttons === 1) onSelect(worstSteps[clamp(Math.floor(x / columnWidth), 0, worstSteps.length - 1)]);
  }

  return (
    <div class="plot" ref={container} onPointerDown={selectStepAtPointer} onPointerMove={selectStepAtPointer}>
      <svg height={HEIGHT} role="img" aria-label="Error along the run">
        <ErrorAxis width={plotWidth} />
        {marks}
        {currentIndex !== undefined && (
          <g class="cursor" transform={`translate(${getStepX(currentIndex)} 0)`}>
            <line y1={TOP - 4} y2={BOTTOM + 6} />
            <circle cy={getErrorY(getPlottedError(steps, currentIndex))} r={3.5} />
          </g>
        )}
      </svg>
    </div>
  );
}
