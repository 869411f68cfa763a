/* Generated from notebook_ext/protocol.py by "npm run build". Do not edit. */

/**
 * The types that the frontend needs, with all that they refer to. It is never sent.
 */
export interface SchemaRoot {
  request: RequestEnvelope;
  reply: ReplyEnvelope;
  summary: Summary;
  parts: Parts;
  overview: EmbeddedOverview;
  stepperState: StepperState;
  citation: Citation;
  location: SourceLocation;
}
/**
 * A comm message from the frontend.
 */
export interface RequestEnvelope {
  id: string;
  request: PatchedCellRequest | AssetRequest | PartRequest | OverviewRequest | ElementsRequest | StepperRequest;
}
/**
 * A request for the text of a finding's cell with its patch applied, as a JSON string.
 */
export interface PatchedCellRequest {
  type: "patchedCell";
  findingIndex: number;
}
/**
 * A request for a file of the built frontend.
 */
export interface AssetRequest {
  type: "asset";
  name: "graphviz.js" | "view.css" | "view.js";
}
/**
 * A request for the `SourcePart`, the `StepsPart` or the `GraphPart`.
 */
export interface PartRequest {
  type: "part";
  name: "graph" | "source" | "steps";
}
/**
 * A request for the `Overview` of a step.
 */
export interface OverviewRequest {
  type: "overview";
  stepIndex: number;
}
/**
 * A request for the raw elements in `box`, in row-major order.
 */
export interface ElementsRequest {
  type: "elements";
  stepIndex: number;
  side: "dygraph" | "static";
  box: IndexRange[];
}
/**
 * The indices from `start` to `stop`, exclusive, on one axis. A box is a list with one range for each axis.
 */
export interface IndexRange {
  start: number;
  stop: number;
}
/**
 * A request to execute `command` and return the `StepperState`.
 */
export interface StepperRequest {
  type: "stepper";
  command: OpenCommand | MoveCommand | ToggleBreakpointCommand | SetValueCommand | UseEagerValueCommand;
}
/**
 * Start stepping through the call `callIndex`. Breakpoints are preserved.
 */
export interface OpenCommand {
  type: "open";
  callIndex: number;
}
/**
 * Call the `Stepper` method that `move` names.
 */
export interface MoveCommand {
  type: "move";
  move: "restart" | "resume" | "step_back" | "step_into" | "step_out" | "step_over";
}
/**
 * Add `breakpoint`, or remove it if it is set.
 */
export interface ToggleBreakpointCommand {
  type: "toggleBreakpoint";
  breakpoint: LineBreakpoint | OpKindBreakpoint | LayerBreakpoint | NanBreakpoint;
}
/**
 * A breakpoint before the ops of a source line.
 */
export interface LineBreakpoint {
  type: "line";
  file: string;
  line: number;
}
/**
 * A breakpoint before each op of `kind`.
 */
export interface OpKindBreakpoint {
  type: "opKind";
  kind: string;
}
/**
 * A breakpoint before the ops of `layer`.
 */
export interface LayerBreakpoint {
  type: "layer";
  layer: string;
}
/**
 * A breakpoint after the first op that produces a NaN.
 */
export interface NanBreakpoint {
  type: "nan";
}
/**
 * Replace a live value with `text`, which is a number or a nested list.
 */
export interface SetValueCommand {
  type: "setValue";
  valueId: number;
  text: string;
}
/**
 * Replace a live value with the eager array of the step `stepIndex`.
 */
export interface UseEagerValueCommand {
  type: "useEagerValue";
  valueId: number;
  stepIndex: number;
}
/**
 * A comm message with the `id` of a request. Unless `errorMessage` is set, its one buffer is the result.
 */
export interface ReplyEnvelope {
  id: string;
  errorMessage: string | null;
}
/**
 * All data for the first paint. `report` is null for a graph without a report.
 */
export interface Summary {
  title: string;
  fileLabels: {
    [k: string]: string;
  };
  report: ReportSummary | null;
  environment: NotebookEnvironment | PageEnvironment;
}
/**
 * The verdict and the findings of a report. `exportResult` names the converter of an export, or is empty.
 */
export interface ReportSummary {
  verdict: "diverged" | "failed" | "match" | "not-compared";
  engine: string;
  mode: string;
  summary: string;
  notes: string[];
  findings: Finding[];
  stages: Stage[];
  checkedCalls: CheckedCall[];
  callCount: number;
  exportResult: string;
  files: string[];
}
/**
 * A diagnosis of one statement. `isFault` is false if it does not affect the verdict.
 *
 * `evidence` is null if the report does not record it. `patchResult` says what the patch's verification showed.
 */
export interface Finding {
  file: string;
  line: number;
  code: string;
  stepIndex: number | null;
  layer: string | null;
  cause: string;
  message: string;
  fix: string;
  patch: string | null;
  patchResult: string;
  evidence: "experiment" | "none" | "recording" | "syntax" | null;
  evidenceLabel: string;
  chain: EvidenceLink[];
  detail: string;
  isFault: boolean;
}
/**
 * One statement between a root cause and its symptom.
 */
export interface EvidenceLink {
  file: string;
  line: number;
  code: string;
  stepIndex: number | null;
  layer: string | null;
  note: string;
}
/**
 * The result of one deployment stage. `verdict` is null if the stage was not run.
 */
export interface Stage {
  name: string;
  verdict: "diverged" | "failed" | "match" | "not-compared" | null;
  isFirstDiffering: boolean;
}
/**
 * A compared call of a watched function. `stepIndex` is its step to show, if the report has its values.
 */
export interface CheckedCall {
  index: number;
  reason: string;
  verdict: "diverged" | "failed" | "match" | "not-compared";
  error: number | null;
  stepIndex: number | null;
}
/**
 * The settings of a widget. `snapshotClass` is the CSS class of the static output that the widget hides.
 *
 * `initialCallIndex` is the call that the stepper opens, and `cellFiles` are the files that are cells of this kernel.
 * `bundleDigest` identifies the build of the view, which a browser page requests only once.
 */
export interface NotebookEnvironment {
  type: "notebook";
  modelId: string;
  bundleDigest: string;
  snapshotClass: string;
  steppableCalls: number[];
  initialCallIndex: number;
  cellFiles: string[];
}
/**
 * The settings of an offline page. `notice` tells the reader which data the file contains.
 */
export interface PageEnvironment {
  type: "page";
  notice: string;
}
/**
 * The type of the part that each `PartName` selects. The parts are sent one at a time.
 */
export interface Parts {
  source: SourcePart;
  steps: StepsPart;
  graph: GraphPart;
}
/**
 * The data of the Source and Type hints tabs.
 */
export interface SourcePart {
  files: SourceFile[];
  conversions: Conversion[];
}
/**
 * The text of a file or a cell, with marks by line number.
 */
export interface SourceFile {
  file: string;
  text: string;
  marks: {
    [k: string]: "differs" | "dygraph-only" | "never-ran" | "rounding" | "same" | "static" | "static-only";
  };
  omittedRanges: LineRange[];
}
/**
 * The lines from `first` to `last`, inclusive.
 */
export interface LineRange {
  first: number;
  last: number;
}
/**
 * A converted function. `passes` has only the passes that changed its source.
 */
export interface Conversion {
  file: string;
  line: number;
  name: string;
  original: string;
  parsed: Listing;
  passes: PassListing[];
  unchangedPassCount: number;
  hints: TypeHint[];
}
/**
 * Source text. `origins` maps each line to its line in the user's file, or to null if it is generated.
 *
 * `counterparts` has, for each line, all lines of the user's file that it implements.
 */
export interface Listing {
  text: string;
  origins: (number | null)[];
  counterparts: number[][];
}
/**
 * The source of a function after the conversion pass `name`.
 */
export interface PassListing {
  text: string;
  origins: (number | null)[];
  counterparts: number[][];
  name: string;
  purpose: string;
}
/**
 * An annotation that conversion removed. Columns count Unicode code points.
 *
 * `error` is what evaluating it raises, if its names are defined. `isClassField`: its removal deletes a field.
 */
export interface TypeHint {
  line: number;
  column: number;
  endLine: number;
  endColumn: number;
  text: string;
  kind: "argument" | "return" | "variable";
  target: string;
  undefinedNames: string[];
  error: string;
  isClassField: boolean;
}
/**
 * The steps, as columns of equal length. `variableName` is a Python expression for the report.
 *
 * `iterations` has the index of each enclosing loop of the program, outermost first.
 */
export interface StepsPart {
  site: DictionaryColumnStepSite;
  status: DictionaryColumnStepStatus;
  note: DictionaryColumnStr;
  dygraph: DictionaryColumnDy2LabNotebookExtProtocolSideSummaryNone;
  static: DictionaryColumnDy2LabNotebookExtProtocolSideSummaryNone;
  iterations: DictionaryColumnListInt;
  call: number[];
  error: (number | null)[];
  variableName: string;
}
/**
 * A dictionary-encoded column: row `i` is `values[indices[i]]`.
 */
export interface DictionaryColumnStepSite {
  values: StepSite[];
  indices: number[];
}
/**
 * The variable and the statement that a step records.
 */
export interface StepSite {
  file: string;
  line: number;
  code: string;
  name: string;
  function: string;
  layer: string;
}
/**
 * A dictionary-encoded column: row `i` is `values[indices[i]]`.
 */
export interface DictionaryColumnStepStatus {
  values: StepStatus[];
  indices: number[];
}
/**
 * The result of a step's comparison. A higher `severity` is worse; a rounding error is not a mismatch.
 */
export interface StepStatus {
  name: "differs" | "dygraph-only" | "rounding" | "same" | "static-only";
  severity: number;
  isMismatch: boolean;
}
/**
 * A dictionary-encoded column: row `i` is `values[indices[i]]`.
 */
export interface DictionaryColumnStr {
  values: string[];
  indices: number[];
}
/**
 * A dictionary-encoded column: row `i` is `values[indices[i]]`.
 */
export interface DictionaryColumnDy2LabNotebookExtProtocolSideSummaryNone {
  values: (SideSummary | null)[];
  indices: number[];
}
/**
 * The type of one side's value. `text` is a formatted Python value, and is empty for a tensor.
 */
export interface SideSummary {
  type: string;
  text: string;
  dtype: string | null;
  shape: (number | null)[] | null;
  isFinite: boolean;
}
/**
 * A dictionary-encoded column: row `i` is `values[indices[i]]`.
 */
export interface DictionaryColumnListInt {
  values: number[][];
  indices: number[];
}
/**
 * The data of the Graph tab.
 */
export interface GraphPart {
  root: GraphGroup;
  nodes: GraphNode[];
  edges: GraphEdge[];
}
/**
 * A collapsible group. An integer in `children` is a node ID, which is an index into `GraphPart.nodes`.
 */
export interface GraphGroup {
  role: "block" | "control" | "layer" | "program" | "run";
  label: string;
  children: (number | GraphGroup)[];
}
/**
 * An input, an output, an op, or the start or end of a control flow op. `kind` is the op's full name.
 *
 * `isFirstMismatch`: the mismatch of its step starts at this op, and not at the last one of the statement.
 */
export interface GraphNode {
  role: "control" | "input" | "op" | "output";
  label: string;
  caption: string;
  operands: string[];
  results: string[];
  kind: string;
  layer: string;
  statement: Statement | null;
  attributes: {
    [k: string]: string;
  };
  stepSummary: StepSummary | null;
  isFirstMismatch: boolean;
}
/**
 * A source location and the code on that line, without indentation.
 */
export interface Statement {
  file: string;
  line: number;
  code: string;
}
/**
 * The most severe step of the statement that created an op. `name` may differ from the op's result.
 */
export interface StepSummary {
  stepIndex: number;
  name: string;
  status: StepStatus;
  error: number | null;
}
/**
 * An edge between two node IDs. `label` is the value's type, and is empty for a control dependency.
 */
export interface GraphEdge {
  source: number;
  target: number;
  label: string;
}
/**
 * An overview in an offline page, with the offset of each side's box in the page's tensor data.
 */
export interface EmbeddedOverview {
  overview: Overview;
  byteOffsets: {
    dygraph?: number;
    static?: number;
  };
}
/**
 * The arrays of a step, eager first. `range` covers both sides, and is the range of their histograms.
 */
export interface Overview {
  sides: SideOverview[];
  range: ValueRange | null;
  difference: Difference | null;
}
/**
 * One side's array. The elements in `box` can be requested, and are sent as little-endian `wireDtype`.
 */
export interface SideOverview {
  name: "dygraph" | "static";
  shape: number[];
  wireDtype: string;
  box: IndexRange[];
  statistics: SideStatistics;
  histogram: number[];
}
/**
 * The statistics of a whole array. `range` and `mean` cover its finite elements.
 *
 * `nonFiniteIndex` is the index of the first NaN, or else of the first Inf.
 */
export interface SideStatistics {
  range: ValueRange | null;
  mean: number | null;
  nanCount: number;
  infCount: number;
  nonFiniteIndex: number[] | null;
}
/**
 * The minimum and the maximum of some finite values.
 */
export interface ValueRange {
  min: number;
  max: number;
}
/**
 * The absolute errors between the sides. `maxError` is the largest finite one.
 *
 * `worstIndex` is the element that the comparison names; if all are within tolerance, that of the largest error.
 */
export interface Difference {
  unequalCount: number;
  maxError: number;
  worstIndex: number[];
}
/**
 * The reply to a stepper command. `iterations` has the index of each enclosing loop, outermost first.
 */
export interface StepperState {
  callIndex: number;
  reason: "breakpoint" | "end" | "error" | "start" | "step" | "time limit";
  errorMessage: string | null;
  nodeId: number | null;
  isAfterNode: boolean;
  iterations: number[];
  breakpoints: (LineBreakpoint | OpKindBreakpoint | LayerBreakpoint | NanBreakpoint)[];
  values: LiveValue[];
}
/**
 * A value of the paused program, or an output of the finished one.
 *
 * `isOperand`: the current op reads it.
 * `variableName`: the user's variable that held it.
 * `eagerStepIndex`: the step whose eager array differs from it.
 * `maxError`: an output's maximum absolute error against the eager output; null if that is not finite.
 * `recordedError`: the same error of the report's static output, if an unedited run does not reproduce that output.
 */
export interface LiveValue {
  id: number;
  name: string;
  type: string;
  text: string;
  isOperand?: boolean;
  variableName?: string;
  eagerStepIndex?: number;
  maxError?: number | null;
  recordedError?: number | null;
}
/**
 * A statement that a finding refers to, with its step and that step's layer if there is one.
 */
export interface Citation {
  file: string;
  line: number;
  code: string;
  stepIndex: number | null;
  layer: string | null;
}
/**
 * A line of a file or of a notebook cell.
 */
export interface SourceLocation {
  file: string;
  line: number;
}
