import assert from "node:assert/strict";
import { test } from "node:test";
import {
  buildTree,
  expandGroups,
  getAncestors,
  getInitialExpandedGroups,
  getSelectedNodeIds,
  getVisibleBoxes,
  getVisibleEdges,
  searchNodes,
} from "../src/graph/tree.ts";
import { createRange } from "../src/math.ts";
import type { GraphGroup, GraphNode, StepStatus } from "../src/protocol.ts";
import { DIFFERS, SAME } from "./fixtures.ts";

function createNode(label: string, layer = "", status?: StepStatus): GraphNode {
  const statement = { file: "model.py", line: 5, code: "y = apply(x)" };
  const stepSummary = status ? { stepIndex: 0, name: label, status, error: null } : null;
  return {
    role: "op",
    label,
    caption: "",
    operands: [],
    results: [],
    kind: label,
    layer,
    statement,
    attributes: {},
    stepSummary,
    isFirstMismatch: false,
  };
}

const createGroup = (label: string, children: GraphGroup["children"]): GraphGroup => ({
  role: "layer",
  label,
  children,
});

/** Returns a tree with `groupCount` groups of `groupSize` nodes. */
function buildUniformTree(groupCount: number, groupSize: number) {
  const groups = createRange(0, groupCount).map((i) =>
    createGroup(`layer${i}`, createRange(i * groupSize, (i + 1) * groupSize)),
  );
  const nodes = createRange(0, groupCount * groupSize).map(() => createNode("tanh"));
  return buildTree({ root: createGroup("", groups), nodes, edges: [] });
}

const TREE = buildTree({
  root: createGroup("", [0, createGroup("fc1", [1, 2, 3]), 4]),
  nodes: [
    createNode("add"),
    createNode("matmul", "fc1", SAME),
    createNode("add_n", "fc1", DIFFERS),
    createNode("relu", "fc1.act", DIFFERS),
    createNode("mean", "fc10"),
  ],
  edges: [
    { source: 0, target: 1, label: "a" },
    { source: 0, target: 2, label: "b" },
    { source: 1, target: 2, label: "c" },
    { source: 3, target: 4, label: "d" },
  ],
});

test("a group has the node range and the first most severe step of its children", () => {
  const [, group] = getAncestors(TREE.leaves[2]);
  assert.deepEqual([group.startId, group.stopId, group.caption, group.stepSummary?.name], [1, 4, "3 ops", "add_n"]);
});

test("a collapsed group hides its internal edges and merges parallel ones", () => {
  const edges = getVisibleEdges(TREE, new Set([TREE.rootNode]));
  assert.deepEqual(
    edges.map(({ source, target, label }) => `${source.label} ${target.label} ${label}`),
    ["add fc1 several", "fc1 mean d"],
  );
});

test("only a small graph is expanded initially", () => {
  const countBoxes = (tree: typeof TREE) => getVisibleBoxes(tree.rootNode, getInitialExpandedGroups(tree)).length;
  assert.deepEqual([buildUniformTree(4, 8), buildUniformTree(4, 9)].map(countBoxes), [32, 4]);
});

test("expandGroups collapses other groups only above the box limit", () => {
  for (const [groupSize, expectedGroupCount] of [
    [150, 3],
    [151, 2],
  ]) {
    const tree = buildUniformTree(2, groupSize);
    const groups = expandGroups(tree, new Set(getAncestors(tree.leaves[0])), getAncestors(tree.leaves[groupSize]));
    assert.equal(groups.size, expectedGroupCount);
  }
});

test("a line selects its nodes in the selected layer, or all of them if that has none", () => {
  const location = { file: "model.py", line: 5 };
  assert.deepEqual(getSelectedNodeIds(TREE, { location, layer: "fc1" }), [1, 2, 3]);
  assert.deepEqual(getSelectedNodeIds(TREE, { location, layer: "head" }), [0, 1, 2, 3, 4]);
  assert.deepEqual(getSelectedNodeIds(TREE, { location, nodeId: 0 }), [0]);
});

test("searchNodes prefers an exact label", () => {
  assert.deepEqual(
    ["ADD", "add_", "fc1.", " "].map((query) => searchNodes(TREE, query)),
    [[0], [2], [3], []],
  );
});
