/** The Values tab. */
import { useMemo, useState } from "preact/hooks";
import { useView } from "../context.ts";
import { usePart } from "../data/loading.ts";
import type { StepsPart } from "../protocol.ts";
import { isSameLocation } from "../selection.ts";
import { EmptyState, LoadingIndicator } from "../ui/controls.tsx";
import { formatCallName, formatCount } from "../ui/format.ts";
import { StepDetail } from "./detail.tsx";
import { ErrorPlot } from "./plot.tsx";
import { type Filter, filterSteps, getColumnValue, getSelectedStepIndex } from "./steps.ts";
import { StepTable } from "./table.tsx";

/** Shows the error plot, the table of steps and the selected step. */
export function ValuesTab() {
  const steps = usePart("steps");
  if (!steps.data) return <LoadingIndicator asyncData={steps} />;
  return steps.data.call.length ? <Steps steps={steps.data} /> : <EmptyState>No values were recorded.</EmptyState>;
}

function Steps({ steps }: { steps: StepsPart }) {
  const { selection, setSelection } = useView();
  const [filter, setFilter] = useState<Filter>({ text: "", onlyMismatches: false, onlyNonFinite: false, call: null });
  const rows = useMemo(() => filterSteps(steps, filter), [steps, filter]);
  const currentIndex = useMemo(() => getSelectedStepIndex(steps, selection), [steps, selection]);
  const calls = useMemo(() => [...new Set(steps.call)], [steps]);
  const updateFilter = (changes: Partial<Filter>) => setFilter({ ...filter, ...changes });

  function selectStep(stepIndex: number) {
    const site = getColumnValue(steps.site, stepIndex);
    setSelection({ stepIndex, location: site, layer: site.layer });
  }
  function filterAndSelectFirst(changes: Partial<Filter>) {
    const [first] = filterSteps(steps, { ...filter, ...changes });
    if (first !== undefined && Object.values(changes)[0]) selectStep(first);
    updateFilter(changes);
  }

  const isLineWithoutSteps =
    currentIndex === undefined ||
    (selection.location &&
      currentIndex !== selection.stepIndex &&
      !isSameLocation(getColumnValue(steps.site, currentIndex), selection.location));
  const stepCount = steps.call.length;
  return (
    <>
      <ErrorPlot steps={steps} currentIndex={currentIndex} onSelect={selectStep} />
      <div class="toolbar">
        <input
          type="search"
          aria-label="Filter the steps"
          placeholder="Name, layer or code"
          value={filter.text}
          onInput={(event) => updateFilter({ text: event.currentTarget.value })}
        />
        <select
          aria-label="Calls"
          onChange={({ currentTarget: { selectedIndex } }) => updateFilter({ call: calls[selectedIndex - 1] ?? null })}
        >
          <option>all calls</option>
          {calls.map((call) => (
            <option key={call}>{formatCallName(call)}</option>
          ))}
        </select>
        <label>
          <input
            type="checkbox"
            onChange={(event) => filterAndSelectFirst({ onlyMismatches: event.currentTarget.checked })}
          />
          differences
        </label>
        <label>
          <input
            type="checkbox"
            onChange={(event) => filterAndSelectFirst({ onlyNonFinite: event.currentTarget.checked })}
          />
          NaN or Inf
        </label>
        <span class="muted align-end" role="status">
          {rows.length < stepCount && `${rows.length.toLocaleString("en")} of `}
          {formatCount(stepCount, "step")}
        </span>
      </div>
      <StepTable steps={steps} rows={rows} currentIndex={currentIndex} onSelect={selectStep} />
      {isLineWithoutSteps && <p class="toolbar muted">No value was recorded on line {selection.location?.line}.</p>}
      {currentIndex !== undefined && <StepDetail steps={steps} stepIndex={currentIndex} onSelect={selectStep} />}
    </>
  );
}
