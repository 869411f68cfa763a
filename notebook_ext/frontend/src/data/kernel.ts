/** The data source of a widget. */
import type { Overview, PartName, Request } from "../protocol.ts";
import { memoizeAsync } from "./cache.ts";
import { sendRequest, type WidgetModel } from "./comm.ts";
import { type DataSource, parseJson } from "./source.ts";

/** Returns a data source that sends requests to widget.py over the comm of `model`. */
export function createKernelDataSource(model: WidgetModel): DataSource {
  const requestJson = <Data>(request: Request) => sendRequest(model, request).then(parseJson<Data>);
  return {
    summary: model.get("summary"),
    loadPart: memoizeAsync((name: PartName) => requestJson({ type: "part", name })) as DataSource["loadPart"],
    loadGraphvizScript: () => sendRequest(model, { type: "asset", name: "graphviz.js" }),
    loadOverview: memoizeAsync((stepIndex: number) => requestJson<Overview>({ type: "overview", stepIndex })),
    loadElements: (stepIndex, side, box) => sendRequest(model, { type: "elements", stepIndex, side, box }),
    loadPatchedCell: (findingIndex) => requestJson({ type: "patchedCell", findingIndex }),
    sendStepperCommand: (command) => requestJson({ type: "stepper", command }),
  };
}
