/** The detail view of the selected step. */
import { useMemo } from "preact/hooks";
import { useView } from "../context.ts";
import { useAsyncData } from "../data/loading.ts";
import type { SideName, SideSummary, StepsPart } from "../protocol.ts";
import { Badge, FormattedText, LoadingIndicator, LocationButton, Slider } from "../ui/controls.tsx";
import { formatIterations } from "../ui/format.ts";
import { Figure, type StepData, TensorExplorer } from "./explorer.tsx";
import { formatSideType, getColumnValue, groupStepsByCall } from "./steps.ts";

const SIDES: SideName[] = ["dygraph", "static"];

interface DetailProps {
  steps: StepsPart;
  stepIndex: number;
  onSelect(stepIndex: number): void;
}

/** Shows the location and the values of a step, with sliders for its other calls and executions. */
export function StepDetail({ steps, stepIndex, onSelect }: DetailProps) {
  const { dataSource } = useView();
  const site = getColumnValue(steps.site, stepIndex);
  const status = getColumnValue(steps.status, stepIndex).name;
  const iterationLabel = formatIterations(getColumnValue(steps.iterations, stepIndex));
  const asyncStepData = useAsyncData(
    async (): Promise<StepData> => {
      const overview = (await dataSource.loadOverview(stepIndex)) ?? { sides: [], range: null, difference: null };
      return { steps, stepIndex, overview };
    },
    [dataSource, steps, stepIndex],
    stepIndex,
  );
  return (
    <section class="step" aria-label="Selected step" data-mark={status}>
      <div class="toolbar">
        <h3>{site.name}</h3>
        <Badge mark={status} />
        <LocationButton location={site} selection={{ location: site, layer: site.layer, stepIndex }} tab="Source" />
        <span class="muted figure">{site.layer || site.function}</span>
        {iterationLabel && <span class="chip">{iterationLabel}</span>}
        <RepetitionSliders steps={steps} stepIndex={stepIndex} onSelect={onSelect} />
      </div>
      {getColumnValue(steps.note, stepIndex) && (
        <p class="note">
          <FormattedText text={getColumnValue(steps.note, stepIndex)} />
        </p>
      )}
      {asyncStepData.data ? (
        <StepValues stepData={asyncStepData.data} />
      ) : (
        <LoadingIndicator asyncData={asyncStepData} />
      )}
    </section>
  );
}

function RepetitionSliders({ steps, stepIndex, onSelect }: DetailProps) {
  const siteIndex = steps.site.indices[stepIndex];
  const stepsByCall = useMemo(() => groupStepsByCall(steps, siteIndex), [steps, siteIndex]);
  const getCallNumber = (callSteps: number[]) => steps.call[callSteps[0]] + 1;
  const callSteps = stepsByCall.find((indices) => getCallNumber(indices) === getCallNumber([stepIndex])) ?? [stepIndex];
  const execution = callSteps.indexOf(stepIndex);
  /** Selects the step in `call`, or in the next call in that direction that executed the statement. */
  function selectCall(call: number) {
    const targetSteps =
      call > getCallNumber(callSteps)
        ? stepsByCall.find((indices) => getCallNumber(indices) >= call)
        : stepsByCall.findLast((indices) => getCallNumber(indices) <= call);
    if (targetSteps) onSelect(targetSteps[Math.min(execution, targetSteps.length - 1)]);
  }
  return (
    <span class="repeats align-end">
      {callSteps.length > 1 && (
        <Slider
          label="execution"
          value={execution + 1}
          min={1}
          max={callSteps.length}
          onChange={(i) => onSelect(callSteps[i - 1])}
        />
      )}
      <Slider
        label="call"
        value={getCallNumber(callSteps)}
        min={getCallNumber(stepsByCall[0])}
        max={getCallNumber(stepsByCall.at(-1) ?? callSteps)}
        onChange={selectCall}
      />
    </span>
  );
}

/** Shows one explorer for both sides if their shapes are equal, and otherwise each side separately. */
function StepValues({ stepData }: { stepData: StepData }) {
  const { steps, stepIndex, overview } = stepData;
  const nonEmptySides = overview.sides.filter((side) => !side.shape.includes(0));
  const shapes = new Set(nonEmptySides.map((side) => String(side.shape)));
  if (nonEmptySides.length === 2 && shapes.size === 1)
    return <TensorExplorer stepData={stepData} sides={nonEmptySides} />;
  return (
    <div class="figures separate">
      {SIDES.map((name) => {
        const sides = nonEmptySides.filter((other) => other.name === name);
        const side = getColumnValue(steps[name], stepIndex);
        return sides.length ? (
          <TensorExplorer key={name} stepData={stepData} sides={sides} />
        ) : (
          <Figure key={name} name={name} caption={formatSideType(side)}>
            {side?.text ? <pre>{side.text}</pre> : <p class="muted">{explainMissingElements(side)}</p>}
          </Figure>
        );
      })}
    </div>
  );
}

function explainMissingElements(side: SideSummary | null): string {
  if (!side) return "This side did not run the statement.";
  return side.shape?.includes(0) ? "The tensor is empty." : "Its values were left out.";
}
