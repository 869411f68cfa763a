import assert from "node:assert/strict";
import { test } from "node:test";
import type { StepsPart } from "../src/protocol.ts";
import {
  describeSide,
  type Filter,
  filterSteps,
  formatSideType,
  getSelectedStepIndex,
  groupStepsByCall,
} from "../src/values/steps.ts";
import { DIFFERS, ROUNDING, SAME } from "./fixtures.ts";

const TENSOR = { type: "Tensor", text: "", dtype: "float32", shape: [null, 3], isFinite: true };
const SITE = { file: "model.py", code: "", function: "forward", layer: "" };
/** Two calls. Each executes line 4 once and line 7 twice. */
const STEPS: StepsPart = {
  site: {
    values: [
      { ...SITE, line: 4, name: "count" },
      { ...SITE, line: 7, name: "hidden" },
    ],
    indices: [0, 1, 1, 0, 1, 1],
  },
  status: { values: [SAME, ROUNDING, DIFFERS], indices: [0, 0, 1, 0, 2, 2] },
  iterations: { values: [[]], indices: [0, 0, 0, 0, 0, 0] },
  note: { values: [""], indices: [0, 0, 0, 0, 0, 0] },
  dygraph: { values: [TENSOR, null], indices: [0, 0, 0, 0, 1, 0] },
  static: { values: [TENSOR, { ...TENSOR, isFinite: false }], indices: [0, 0, 0, 0, 0, 1] },
  call: [0, 0, 0, 1, 1, 1],
  error: [0, 0, 1e-7, 0, 0.5, null],
  variableName: "report",
};

test("without a selection, the first mismatch or the last step is selected", () => {
  assert.equal(getSelectedStepIndex(STEPS, {}), 4);
  assert.equal(getSelectedStepIndex({ ...STEPS, status: { ...STEPS.status, values: [SAME, SAME, ROUNDING] } }, {}), 5);
  assert.equal(getSelectedStepIndex(STEPS, { stepIndex: 0 }), 0);
});

test("a line selects its first most severe step, or that of the nearest line above", () => {
  const selectLine = (line: number, file = "model.py") => getSelectedStepIndex(STEPS, { location: { file, line } });
  assert.deepEqual(
    [3, 4, 6, 7, 9].map((line) => selectLine(line)),
    [undefined, 0, 0, 4, 4],
  );
  assert.equal(selectLine(7, "other.py"), undefined);
});

test("filterSteps combines its criteria", () => {
  const applyFilter = (filter: Partial<Filter>) =>
    filterSteps(STEPS, { text: "", onlyMismatches: false, onlyNonFinite: false, call: null, ...filter });
  assert.deepEqual(applyFilter({ onlyMismatches: true }), [4, 5]);
  assert.deepEqual(applyFilter({ onlyNonFinite: true }), [5]);
  assert.deepEqual(applyFilter({ text: " HIDDEN ", call: 0 }), [1, 2]);
  assert.deepEqual(applyFilter({ text: "line 4" }), [0, 3]);
});

test("groupStepsByCall returns the iterations of each call", () => {
  assert.deepEqual(groupStepsByCall(STEPS, 1), [
    [1, 2],
    [4, 5],
  ]);
});

test("a Python value is described by its text, and a tensor by its dtype and shape", () => {
  const integer = { type: "int", text: "3", dtype: null, shape: null, isFinite: true };
  assert.deepEqual([TENSOR, integer, null].map(describeSide), ["float32[?, 3]", "3", ""]);
  assert.deepEqual([TENSOR, integer].map(formatSideType), ["float32[?, 3]", "int"]);
});
