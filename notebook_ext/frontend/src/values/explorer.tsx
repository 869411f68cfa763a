/** The tensor view of the Values tab. */
import type { ComponentChildren } from "preact";
import { useView } from "../context.ts";
import {
  convertToReal,
  decodeElements,
  formatElement,
  subtractElements,
  type TensorElement,
} from "../data/elements.ts";
import { useAsyncData } from "../data/loading.ts";
import type { DataSource } from "../data/source.ts";
import type { Box, Overview, SideName, SideOverview, StepsPart, ValueRange } from "../protocol.ts";
import { CopyButton, LoadingIndicator, Slider } from "../ui/controls.tsx";
import { formatNumber, formatShape } from "../ui/format.ts";
import { useOverride } from "../ui/hooks.ts";
import { ElementTable, Heatmap, type HeatmapData } from "./heatmap.tsx";
import { clampIndex, formatSubscript, getDefaultAxes, getFlatOffset, getPlaneAtCursor, type Plane } from "./plane.ts";
import { formatSideType, getColumnValue } from "./steps.ts";

/** A step with its loaded overview. */
export interface StepData {
  steps: StepsPart;
  stepIndex: number;
  overview: Overview;
}

const ZERO_RANGE: ValueRange = { min: 0, max: 0 };

type Heatmaps = Partial<Record<SideName | "difference", HeatmapData>>;

async function loadHeatmaps(
  dataSource: DataSource,
  { steps, stepIndex, overview }: StepData,
  sides: SideOverview[],
  plane: Plane,
) {
  const heatmaps: Heatmaps = {};
  const loads = sides.map(async ({ name, wireDtype }) => {
    const { type, dtype } = getColumnValue(steps[name], stepIndex) ?? {};
    return decodeElements(
      await dataSource.loadElements(stepIndex, name, plane.box),
      wireDtype,
      (dtype ?? type) === "bool",
    );
  });
  const sideElements = await Promise.all(loads);
  const range = getFiniteRange(sideElements.flat()) ?? overview.range ?? ZERO_RANGE;
  sides.forEach(({ name }, i) => {
    heatmaps[name] = { plane, elements: sideElements[i], ramp: "value", range };
  });
  if (sideElements.length === 2) {
    const [eagerElements, staticElements] = sideElements;
    const elements = staticElements.map((staticElement, i) => subtractElements(staticElement, eagerElements[i]));
    const { min, max } = getFiniteRange(elements) ?? ZERO_RANGE;
    const maxError = Math.max(Math.abs(min), Math.abs(max));
    heatmaps.difference = { plane, elements, ramp: "difference", range: { min: -maxError, max: maxError } };
  }
  return heatmaps;
}

function getFiniteRange(elements: TensorElement[]): ValueRange | null {
  const values = elements.map(convertToReal).filter(Number.isFinite);
  if (!values.length) return null;
  return { min: values.reduce((a, b) => Math.min(a, b)), max: values.reduce((a, b) => Math.max(a, b)) };
}

/** Shows one or two `sides` of equal shape and their difference, with a shared cursor. */
export function TensorExplorer({ stepData, sides }: { stepData: StepData; sides: SideOverview[] }) {
  const { dataSource, selection } = useView();
  const { steps, stepIndex, overview } = stepData;
  const [{ shape, box: readableBox, wireDtype }] = sides;
  const worstIndex = overview.difference?.worstIndex ?? sides[0].statistics.nonFiniteIndex;
  // The axes persist across steps of the same site and box. Each selection returns the cursor to the worst element.
  const resetKey = JSON.stringify([steps.site.indices[stepIndex], readableBox]);
  const [axes, setAxes] = useOverride(getDefaultAxes(readableBox), resetKey);
  const [cursor, setCursor] = useOverride(clampIndex(worstIndex ?? [], readableBox), selection);
  const plane = getPlaneAtCursor(cursor, axes, readableBox);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `plane` is compared by value; `overview` determines the rest
  const asyncHeatmaps = useAsyncData(
    () => loadHeatmaps(dataSource, stepData, sides, plane),
    [overview, JSON.stringify(plane)],
    overview,
  );
  if (!asyncHeatmaps.data) return <LoadingIndicator asyncData={asyncHeatmaps} />;

  const { difference } = asyncHeatmaps.data;
  const formatExpression = (name: SideName) => `${steps.variableName}.steps[${stepIndex}].${name}`;
  const formatOperand = (name: SideName) => formatExpression(name) + (/^uint/.test(wireDtype) ? ".astype(int)" : "");
  function renderFigure(name: keyof Heatmaps, caption: string, expression: string, footer: ComponentChildren) {
    const data = asyncHeatmaps.data?.[name];
    if (!data) return null;
    const props = { name, data, cursor: clampIndex(cursor, data.plane.box), onMove: setCursor };
    const isUnequal = (offset: number) => !!difference && convertToReal(difference.elements[offset]) !== 0;
    const element = data.elements[getFlatOffset(props.cursor, data.plane.box)];
    const isScalar = data.elements.length === 1 && shape.every((size) => size === 1);
    const digits = sides.some((side) => side.wireDtype === "float64" || side.wireDtype === "complex128") ? 16 : 8;
    return (
      <Figure key={name} name={name} caption={caption} expression={expression}>
        {!isScalar && <Heatmap {...props} />}
        <p class={isScalar ? "scalar" : "figure"}>
          {!isScalar && <span class="muted">{formatShape(props.cursor)} = </span>}
          <span class={Number.isFinite(convertToReal(element)) ? "" : "non-finite"}>
            {formatElement(element, digits)}
          </span>
        </p>
        {!isScalar && <ElementTable {...props} isUnequal={isUnequal} />}
        {!isScalar && footer}
      </Figure>
    );
  }
  const size = shape.reduce((product, length) => product * length, 1);
  return (
    <div class="explorer">
      {size > 1 && (
        <div class="pickers">
          <AxisControls plane={plane} readableBox={readableBox} cursor={cursor} onAxes={setAxes} onCursor={setCursor} />
          <span class="muted figure align-end">
            {formatSubscript(asyncHeatmaps.data[sides[0].name]?.plane ?? plane, shape)}
          </span>
          {JSON.stringify(asyncHeatmaps.data[sides[0].name]?.plane) !== JSON.stringify(plane) && (
            <span class="chip waiting">loading the slice…</span>
          )}
          {readableBox.some(({ start, stop }, axis) => stop - start < shape[axis]) && <span class="chip">cropped</span>}
          {worstIndex && (
            <button type="button" onClick={() => setCursor(clampIndex(worstIndex, readableBox))}>
              Jump to worst
            </button>
          )}
        </div>
      )}
      <div class="figures">
        {sides.map((side) =>
          renderFigure(
            side.name,
            formatSideType(getColumnValue(steps[side.name], stepIndex)),
            formatExpression(side.name),
            <Statistics side={side} overview={overview} />,
          ),
        )}
        {renderFigure(
          "difference",
          "static − dygraph",
          `${formatOperand("static")} - ${formatOperand("dygraph")}`,
          <DifferenceSummary overview={overview} size={size} />,
        )}
      </div>
    </div>
  );
}

interface FigureProps {
  name: string;
  caption: string;
  expression?: string;
  children: ComponentChildren;
}

/** Shows a captioned figure, with a button that copies `expression` if it is given. */
export function Figure({ name, caption, expression, children }: FigureProps) {
  return (
    <figure aria-label={name}>
      <figcaption>
        <b>{name}</b>
        <span class="muted figure">{caption}</span>
        {expression && <CopyButton text={expression} label={`Copy the expression for ${name}`} caption="Copy" />}
      </figcaption>
      {children}
    </figure>
  );
}

interface AxisControlsProps {
  plane: Plane;
  readableBox: Box;
  cursor: number[];
  onAxes(axes: number[]): void;
  onCursor(cursor: number[]): void;
}

/** Shows the row and column axis selectors, and a slider for each axis that is not completely visible. */
function AxisControls({ plane: { axes, box }, readableBox, cursor, onAxes, onCursor }: AxisControlsProps) {
  function selectAxis(slot: number, axis: number) {
    onAxes(axes.map((other, i) => (i === slot ? axis : other === axis ? axes[slot] : other)));
  }
  return (
    <>
      {axes.length === 2 &&
        ["rows", "columns"].map((label, slot) => (
          <label key={label}>
            <span class="muted">{label} </span>
            <select
              aria-label={label}
              value={axes[slot]}
              onChange={(event) => selectAxis(slot, Number(event.currentTarget.value))}
            >
              {readableBox.map((_, axis) => (
                <option key={axis} value={axis}>
                  axis {axis}
                </option>
              ))}
            </select>
          </label>
        ))}
      {readableBox.map(
        ({ start, stop }, axis) =>
          box[axis].stop - box[axis].start < stop - start && (
            <Slider
              key={axis}
              label={`axis ${axis}`}
              value={cursor[axis]}
              min={start}
              max={stop - 1}
              isSubscript
              onChange={(value) => onCursor(cursor.with(axis, value))}
            />
          ),
      )}
    </>
  );
}

function Statistics({ side, overview: { range } }: { side: SideOverview; overview: Overview }) {
  const { mean, nanCount, infCount } = side.statistics;
  const maxBarHeight = Math.sqrt(Math.max(...side.histogram, 1)); // the square root keeps small bins visible
  const bars = side.histogram.map((count, bin) => `M${bin},1v${-Math.sqrt(count) / maxBarHeight}h0.85V1z`).join("");
  return (
    <div class="statistics">
      {range && (
        <>
          <svg viewBox={`0 0 ${side.histogram.length} 1`} preserveAspectRatio="none" role="img" aria-label="Histogram">
            <path d={bars} />
          </svg>
          <p class="muted axis-labels">
            <span>{formatNumber(range.min, 3)}</span>
            <span>mean {formatNumber(mean, 3)}</span>
            <span>{formatNumber(range.max, 3)}</span>
          </p>
        </>
      )}
      {nanCount > 0 && <span class="non-finite">✕ {nanCount} NaN</span>}{" "}
      {infCount > 0 && <span class="non-finite">∞ {infCount} Inf</span>}
    </div>
  );
}

function DifferenceSummary({ overview: { difference }, size }: { overview: Overview; size: number }) {
  if (!difference) return <p class="statistics muted">Every element is equal.</p>;
  return (
    <p class="statistics muted">
      {difference.unequalCount.toLocaleString("en")} of {size.toLocaleString("en")} elements are unequal
      {difference.maxError > 0 && `, by at most ${formatNumber(difference.maxError, 3)}`}. The worst is at{" "}
      {formatShape(difference.worstIndex)}.
    </p>
  );
}
