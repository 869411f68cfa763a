/** The Graph tab. */
import { useCallback, useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useView } from "../context.ts";
import { useAsyncData, usePart } from "../data/loading.ts";
import type { GraphPart } from "../protocol.ts";
import { EmptyState, Legend, LoadingIndicator } from "../ui/controls.tsx";
import { formatCount } from "../ui/format.ts";
import { useOverride } from "../ui/hooks.ts";
import { getSeverity } from "../ui/marks.ts";
import { downloadSvg } from "./download.ts";
import { Drawing } from "./drawing.tsx";
import { computeLayout, startGraphviz } from "./layout.ts";
import { NodePanel, UsagePanel } from "./panel.tsx";
import { StepperBar, StepperPanel, useStepper } from "./stepper.tsx";
import {
  buildTree,
  expandGroups,
  getAncestors,
  getInitialExpandedGroups,
  getSelectedNodeIds,
  searchNodes,
  type Tree,
  type TreeNode,
} from "./tree.ts";
import { useViewport, ZOOM_FACTOR } from "./viewport.ts";

/** Shows the programs as a graph with collapsible groups. */
export function GraphTab() {
  const { dataSource } = useView();
  useAsyncData(() => startGraphviz(dataSource), [dataSource]); // compile Graphviz while the graph loads
  const graph = usePart("graph");
  if (!graph.data) return <LoadingIndicator asyncData={graph} />;
  if (!graph.data.nodes.length) return <EmptyState>No program was built, so there is no graph.</EmptyState>;
  return <GraphExplorer part={graph.data} />;
}

/** Returns the op at which the most severe step of `selectedIds` starts to differ, or else that step's last op. */
function getRepresentativeId({ nodes }: Tree, selectedIds: number[]): number | undefined {
  const getNodeSeverity = (id: number) => getSeverity(nodes[id].stepSummary?.status);
  let index = selectedIds.reduce(
    (best, id, i) => (getNodeSeverity(id) > getNodeSeverity(selectedIds[best]) ? i : best),
    0,
  );
  if (nodes[selectedIds[index]]?.isFirstMismatch) return selectedIds[index];
  const hasSameStep = (id: number) => nodes[id].stepSummary?.stepIndex === nodes[id - 1].stepSummary?.stepIndex;
  while (selectedIds[index + 1] === selectedIds[index] + 1 && hasSameStep(selectedIds[index + 1])) index++;
  return selectedIds[index];
}

/** Tracks the expanded groups. The ancestors of `nodeId` are expanded whenever `resetKey` changes. */
function useExpandedGroups(tree: Tree, nodeId: number | undefined, resetKey: unknown) {
  const previousGroups = useRef<Set<TreeNode>>(null);
  const ancestors = nodeId === undefined ? [] : getAncestors(tree.leaves[nodeId]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a new `resetKey` may expand a collapsed group
  const initialGroups = useMemo(
    () => expandGroups(tree, previousGroups.current ?? getInitialExpandedGroups(tree), ancestors),
    [tree, resetKey],
  );
  const [expansion, setExpansion] = useOverride<{ expandedGroups: Set<TreeNode>; toggledGroup?: TreeNode }>(
    { expandedGroups: initialGroups },
    resetKey,
  );
  useLayoutEffect(() => {
    previousGroups.current = expansion.expandedGroups;
  });
  function toggleGroup(group: TreeNode) {
    const currentGroups = previousGroups.current ?? initialGroups;
    const otherGroups = new Set([...currentGroups].filter((other) => other !== group));
    setExpansion({
      expandedGroups: currentGroups.has(group)
        ? otherGroups
        : expandGroups(tree, currentGroups, [...getAncestors(group), group]),
      toggledGroup: group,
    });
  }
  return {
    ...expansion,
    toggleGroup,
    resetGroups: () => setExpansion({ expandedGroups: getInitialExpandedGroups(tree) }),
  };
}

function GraphExplorer({ part }: { part: GraphPart }) {
  const { dataSource, selection, setSelection } = useView();
  const tree = useMemo(() => buildTree(part), [part]);
  const selectedIds = useMemo(() => getSelectedNodeIds(tree, selection), [tree, selection]);
  const currentId = getRepresentativeId(tree, selectedIds);
  const firstMismatchId = useMemo(
    () => tree.leaves.find((leaf) => leaf.stepSummary?.status.isMismatch)?.startId,
    [tree],
  );
  const { expandedGroups, toggledGroup, toggleGroup, resetGroups } = useExpandedGroups(
    tree,
    currentId ?? firstMismatchId,
    selection,
  );
  const [matchedIds, setMatchedIds] = useState<number[]>([]);

  const asyncLayout = useAsyncData(
    () => computeLayout(dataSource, tree, expandedGroups),
    [dataSource, tree, expandedGroups],
  );
  const layout = asyncLayout.data;
  const focus = toggledGroup ?? tree.leaves[currentId ?? firstMismatchId ?? 0];
  const container = useRef<HTMLDivElement>(null);
  const svg = useRef<SVGSVGElement>(null);
  const viewport = useViewport(container, layout?.bounds, layout?.boxes.get(focus) ?? layout?.frames.get(focus));

  const selectNode = useCallback(
    (id: number) => {
      const { statement, layer, stepSummary } = tree.nodes[id];
      setSelection({ nodeId: id, location: statement, layer, stepIndex: stepSummary?.stepIndex });
    },
    [tree, setSelection],
  );
  const stepper = useStepper(selectNode);
  const pausedId = stepper.state?.nodeId ?? undefined;
  // Memoized, so that panning updates only the transform.
  // biome-ignore lint/correctness/useExhaustiveDependencies: `selectedIds` changes whenever the callbacks are stale
  const drawing = useMemo(() => {
    const activateNode = (treeNode: TreeNode) =>
      treeNode.children ? toggleGroup(treeNode) : selectNode(treeNode.startId);
    return (
      layout && (
        <Drawing
          layout={layout}
          currentId={currentId}
          pausedId={pausedId}
          highlightedIds={matchedIds.length ? matchedIds : selectedIds}
          onActivate={activateNode}
          onKeyboardFocus={viewport.revealArea}
        />
      )
    );
  }, [layout, currentId, selectedIds, matchedIds, pausedId, viewport.viewportSize]);
  const statuses = useMemo(() => tree.nodes.map((node) => node.stepSummary?.status.name), [tree]);

  return (
    <>
      <div class="toolbar">
        <SearchBox
          tree={tree}
          currentId={currentId}
          matchedIds={matchedIds}
          onFind={setMatchedIds}
          onSelect={selectNode}
        />
        <Legend marks={statuses} />
        {stepper.calls.length > 0 && (
          <button
            type="button"
            aria-pressed={!!stepper.state}
            onClick={() =>
              stepper.state
                ? stepper.closeStepper()
                : stepper.sendCommand({ type: "open", callIndex: stepper.initialCallIndex })
            }
          >
            Step through
          </button>
        )}
        <button type="button" onClick={resetGroups}>
          Refold
        </button>
        <button
          type="button"
          disabled={!layout}
          onClick={() => layout && svg.current && downloadSvg(svg.current, layout.bounds, dataSource.summary.title)}
        >
          Download SVG
        </button>
      </div>
      <StepperBar stepper={stepper} nodes={tree.nodes} />
      <div class="graph">
        <div class="stage">
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the element handles the pan and zoom keys */}
          <div ref={container} class="window" tabIndex={0} {...viewport.handlers}>
            {layout ? (
              <svg ref={svg} aria-label="Program graph">
                <g transform={viewport.transform}>{drawing}</g>
              </svg>
            ) : (
              <LoadingIndicator asyncData={asyncLayout} />
            )}
          </div>
          <div class="zoom choice">
            <button type="button" aria-label="Zoom out" onClick={() => viewport.zoomView(1 / ZOOM_FACTOR)}>
              −
            </button>
            <button type="button" aria-label="Zoom in" onClick={() => viewport.zoomView(ZOOM_FACTOR)}>
              +
            </button>
            <button type="button" onClick={viewport.fitView}>
              Fit
            </button>
          </div>
        </div>
        <aside aria-label="Node">
          {stepper.state ? (
            <StepperPanel state={stepper.state} sendCommand={stepper.sendCommand} node={tree.nodes[currentId ?? -1]} />
          ) : currentId === undefined ? (
            <UsagePanel
              onSelectFirstMismatch={firstMismatchId === undefined ? undefined : () => selectNode(firstMismatchId)}
            />
          ) : (
            <NodePanel node={tree.nodes[currentId]} id={currentId} />
          )}
        </aside>
      </div>
    </>
  );
}

interface SearchProps {
  tree: Tree;
  currentId: number | undefined;
  matchedIds: number[];
  onFind(nodes: number[]): void;
  onSelect(nodeId: number): void;
}

function SearchBox({ tree, currentId = -1, matchedIds, onFind, onSelect }: SearchProps) {
  const [query, setQuery] = useState("");
  const matches = useMemo(() => searchNodes(tree, query), [tree, query]);
  useEffect(() => onFind(matches), [matches, onFind]);
  const index = matchedIds.indexOf(currentId);
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || !matches.length) return;
    onSelect(matches.at(event.shiftKey ? Math.max(index, 0) - 1 : (index + 1) % matches.length) ?? matches[0]);
  }
  return (
    <>
      <input
        type="search"
        aria-label="Search the graph"
        placeholder="Op, layer, shape or code"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <span class="muted" role="status">
        {query
          ? `${index < 0 ? "" : `${index + 1} of `}${matches.length} found${matches.length ? " ↵" : ""}`
          : formatCount(tree.nodes.length, "node")}
      </span>
    </>
  );
}
