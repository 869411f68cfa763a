/** Requests to widget.py, over the comm of a widget. */
import type { AnyModel } from "@anywidget/types";
import type { ReplyEnvelope, Request, RequestEnvelope, Summary } from "../protocol.ts";
import type { Bytes } from "./source.ts";

export type WidgetModel = AnyModel<{ summary: Summary }>;

const STOPPED_MESSAGE = "The kernel that created this report has stopped. Run the cell again.";
const POLL_INTERVAL_MS = 1000;

/** Returns whether the widget has no kernel. The model that anywidget passes does not say, but Jupyter's own does. */
async function isDisconnected(model: WidgetModel): Promise<boolean> {
  const { environment } = model.get("summary");
  try {
    const jupyterModel = environment.type === "notebook" && (await model.widget_manager.get_model(environment.modelId));
    return (jupyterModel as { comm_live?: boolean }).comm_live === false;
  } catch {
    return false; // the host has no such manager
  }
}

/** Returns the result of `request`. It is pending while the kernel is busy, and rejected if the kernel has stopped. */
export function sendRequest(model: WidgetModel, request: Request): Promise<Bytes> {
  // Every view of a widget receives every reply, even in other browser tabs, so IDs are random.
  const id = Math.random().toString(36);
  const { promise, resolve, reject } = Promise.withResolvers<Bytes>();
  function handleReply(reply: ReplyEnvelope, [data]: DataView[]) {
    if (reply.id !== id) return;
    if (reply.errorMessage !== null) reject(new Error(reply.errorMessage));
    else resolve(data ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice() : new Uint8Array());
  }
  // A kernel that stops sends no event.
  const timer = setInterval(
    async () => (await isDisconnected(model)) && reject(new Error(STOPPED_MESSAGE)),
    POLL_INTERVAL_MS,
  );
  model.on("msg:custom", handleReply);
  try {
    model.send({ id, request } satisfies RequestEnvelope);
  } catch {
    reject(new Error(STOPPED_MESSAGE));
  }
  return promise.finally(() => {
    clearInterval(timer);
    model.off("msg:custom", handleReply);
  });
}
