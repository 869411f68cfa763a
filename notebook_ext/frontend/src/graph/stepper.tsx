/** The controls of the stepper, which runs in the kernel: see stepping.py. */
import { useState } from "preact/hooks";
import { useView } from "../context.ts";
import type { Breakpoint, GraphNode, LiveValue, Move, StepperCommand, StepperState } from "../protocol.ts";
import { FormattedText } from "../ui/controls.tsx";
import { formatCallName, formatIterations, formatNumber } from "../ui/format.ts";

const MOVE_BUTTONS: [Move, string][] = [
  ["restart", "Restart"],
  ["step_back", "Back"],
  ["step_into", "Into"],
  ["step_over", "Over"],
  ["step_out", "Out"],
  ["resume", "Continue"],
];

/** The state of the stepper, and the functions that change it. */
export interface StepperControls {
  /** Null until the user starts stepping. */
  state: StepperState | null;
  errorMessage: string;
  isBusy: boolean;
  /** The indices of the calls that can be stepped through; empty without a kernel. */
  calls: number[];
  /** The call to open first: the one that differs. */
  initialCallIndex: number;
  sendCommand(command: StepperCommand): void;
  closeStepper(): void;
}

/** Returns the stepper's controls. `onPause` receives the ID of each node at which the run stops. */
export function useStepper(onPause: (node: number) => void): StepperControls {
  const { dataSource } = useView();
  const [state, setState] = useState<StepperState | null>(null);
  const [errorMessage, setErrorMessage] = useState("");
  const [pendingCount, setPendingCount] = useState(0);
  async function sendCommand(command: StepperCommand) {
    setPendingCount((count) => count + 1);
    try {
      const nextState = (await dataSource.sendStepperCommand?.(command)) ?? null;
      setState(nextState);
      setErrorMessage("");
      if (nextState && nextState.nodeId !== null && command.type !== "toggleBreakpoint") onPause(nextState.nodeId);
    } catch (error) {
      setErrorMessage((error as Error).message);
    }
    setPendingCount((count) => count - 1);
  }
  function closeStepper() {
    setState(null);
    setErrorMessage("");
  }
  const { environment } = dataSource.summary;
  const calls = environment.type === "notebook" ? environment.steppableCalls : [];
  const initialCallIndex = environment.type === "notebook" ? environment.initialCallIndex : 0;
  return { state, errorMessage, calls, initialCallIndex, isBusy: pendingCount > 0, sendCommand, closeStepper };
}

function describeStop(
  { reason, errorMessage, isAfterNode, iterations }: StepperState,
  node: GraphNode | undefined,
): string {
  if (reason === "end") return "The run has ended.";
  const labelByReason = {
    start: "Paused",
    step: "Paused",
    breakpoint: "Breakpoint",
    error: "Failed",
    "time limit": "Timed out",
  };
  const phrases = [
    `${labelByReason[reason]} ${isAfterNode ? "after" : errorMessage ? "at" : "before"} \`${node?.label ?? "a constant"}\``,
    node?.statement && `line ${node.statement.line}`,
    formatIterations(iterations),
  ];
  return phrases.filter(Boolean).join(", ") + (errorMessage ? `: ${errorMessage}` : "");
}

/** Shows the move buttons and the current position. */
export function StepperBar({ stepper, nodes }: { stepper: StepperControls; nodes: GraphNode[] }) {
  const { state, errorMessage, isBusy, calls, sendCommand } = stepper;
  if (!state && !errorMessage && !isBusy) return null;
  return (
    <div class="toolbar stepper-bar" aria-busy={isBusy}>
      {state && (
        <>
          <fieldset class="choice" aria-label="Step">
            {MOVE_BUTTONS.map(([move, label]) => (
              <button type="button" key={move} onClick={() => sendCommand({ type: "move", move })}>
                {label}
              </button>
            ))}
          </fieldset>
          {calls.length > 1 && (
            <select
              aria-label="Call to step through"
              value={state.callIndex}
              onChange={(event) => sendCommand({ type: "open", callIndex: Number(event.currentTarget.value) })}
            >
              {calls.map((call) => (
                <option key={call} value={call}>
                  {formatCallName(call)}
                </option>
              ))}
            </select>
          )}
          <output aria-label="Where the run is">
            <FormattedText text={describeStop(state, nodes[state.nodeId ?? -1])} />
          </output>
        </>
      )}
      {isBusy && <span class="muted waiting">Waiting for the kernel…</span>}
      {errorMessage && (
        <span role="alert">
          <FormattedText text={errorMessage} />
        </span>
      )}
    </div>
  );
}

function describeBreakpoint(breakpoint: Breakpoint): string {
  switch (breakpoint.type) {
    case "line":
      return `line ${breakpoint.line}`;
    case "opKind":
      return `every ${breakpoint.kind}`;
    case "layer":
      return `layer ${breakpoint.layer}`;
    case "nan":
      return "first NaN";
  }
}

/** Returns the breakpoints that the user can set while `node` is selected. */
function listBreakpointOptions(node: GraphNode | undefined): Breakpoint[] {
  const options: Breakpoint[] = [];
  if (node?.statement) options.push({ type: "line", file: node.statement.file, line: node.statement.line });
  if (node?.role === "op") options.push({ type: "opKind", kind: node.kind });
  if (node?.layer) options.push({ type: "layer", layer: node.layer });
  return [...options, { type: "nan" }];
}

/** Returns a string that is equal for equal breakpoints, whatever the order of their fields. */
function getBreakpointKey(breakpoint: Breakpoint): string {
  return JSON.stringify(breakpoint, Object.keys(breakpoint).sort());
}

interface PanelProps {
  state: StepperState;
  sendCommand: StepperControls["sendCommand"];
  /** The selected node, whose line, kind and layer are the breakpoint options. */
  node: GraphNode | undefined;
}

/** Shows the breakpoints and the live values. */
export function StepperPanel({ state, sendCommand, node }: PanelProps) {
  const activeKeys = state.breakpoints.map(getBreakpointKey);
  const breakpointByKey = new Map(
    [...listBreakpointOptions(node), ...state.breakpoints].map((breakpoint) => [
      getBreakpointKey(breakpoint),
      breakpoint,
    ]),
  );
  return (
    <>
      <h4>Break on</h4>
      <fieldset class="breakpoints" aria-label="Breakpoints">
        {[...breakpointByKey].map(([key, breakpoint]) => (
          <button
            type="button"
            key={key}
            aria-pressed={activeKeys.includes(key)}
            onClick={() => sendCommand({ type: "toggleBreakpoint", breakpoint })}
          >
            {describeBreakpoint(breakpoint)}
          </button>
        ))}
      </fieldset>
      <section aria-label="Live values">
        <h4>{state.reason === "end" ? "Outputs" : "Live values"}</h4>
        {state.values.map((value) => (
          <LiveValueRow key={value.name} value={value} sendCommand={state.reason === "end" ? undefined : sendCommand} />
        ))}
      </section>
    </>
  );
}

function LiveValueRow({
  value,
  sendCommand,
}: {
  value: LiveValue;
  sendCommand: StepperControls["sendCommand"] | undefined;
}) {
  const { id, name, variableName, type, text, eagerStepIndex, maxError, recordedError } = value;
  const [isEditing, setIsEditing] = useState(false);
  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter")
      sendCommand?.({ type: "setValue", valueId: id, text: (event.target as HTMLInputElement).value });
    if (event.key === "Enter" || event.key === "Escape") setIsEditing(false);
  }
  return (
    <div class="live" data-operand={value.isOperand}>
      <p class="figure">
        <b>{name}</b> {variableName && `(${variableName})`} <span class="muted">{type}</span>
      </p>
      <pre>{text}</pre>
      {maxError !== undefined && (
        <p class="muted">Largest difference from dygraph: {formatNumber(maxError ?? Infinity, 3)}</p>
      )}
      {recordedError !== undefined && (
        <p class="muted">
          The report's static output differs by {formatNumber(recordedError ?? Infinity, 3)}. The stepper does not
          reproduce it: it runs dy2lab's kernels and random numbers, without the predictor's passes.
        </p>
      )}
      {sendCommand && isEditing && (
        <input
          type="text"
          onKeyDown={onKeyDown}
          aria-label={`New value of ${name}`}
          placeholder="A number or a list, then Enter"
          ref={focusInput}
        />
      )}
      {sendCommand && (
        <button type="button" class="link" aria-label={`Change ${name}`} onClick={() => setIsEditing(!isEditing)}>
          {isEditing ? "Cancel" : "Change"}
        </button>
      )}
      {sendCommand && eagerStepIndex !== undefined && (
        <button
          type="button"
          class="link"
          onClick={() => sendCommand({ type: "useEagerValue", valueId: id, stepIndex: eagerStepIndex })}
        >
          Take the dygraph value
        </button>
      )}
    </div>
  );
}

function focusInput(input: HTMLInputElement | null): void {
  input?.focus();
}
