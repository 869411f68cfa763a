/** The module of a widget. It is saved with each widget's state, so it only requests the view from the kernel. */
import { sendRequest, type WidgetModel } from "./data/comm.ts";

interface Bundle {
  /** The export of main.tsx. */
  renderWidget(model: WidgetModel, element: HTMLElement): () => void;
  css: string;
}

/** The loaded bundles by digest. The object is global, since each widget runs its own copy of this module. */
const globalState = globalThis as { dy2labBundles?: Record<string, Bundle> };

/** Returns the view's code. A pending load is not shared, since another widget's kernel may be busy. */
async function loadBundle(model: WidgetModel): Promise<Bundle> {
  const { environment } = model.get("summary");
  const digest = environment.type === "notebook" ? environment.bundleDigest : "";
  globalState.dy2labBundles ??= {};
  const bundles = globalState.dy2labBundles;
  if (bundles[digest]) return bundles[digest];
  const [script, css] = await Promise.all([
    sendRequest(model, { type: "asset", name: "view.js" }),
    sendRequest(model, { type: "asset", name: "view.css" }),
  ]);
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  const { renderWidget } = await import(url).finally(() => URL.revokeObjectURL(url));
  bundles[digest] ??= { renderWidget, css: new TextDecoder().decode(css) };
  return bundles[digest];
}

export default {
  render({ model, el }: { model: WidgetModel; el: HTMLElement }) {
    const container = el.appendChild(document.createElement("div"));
    const status = container.appendChild(document.createElement("i"));
    status.textContent = "The interactive view loads when no cell is running.";
    const unmounting = loadBundle(model).then(
      ({ renderWidget, css }) => {
        status.remove();
        el.appendChild(document.createElement("style")).textContent = css;
        return renderWidget(model, container);
      },
      (error: Error) => {
        status.textContent = error.message;
      },
    );
    return () => unmounting.then((unmount) => unmount?.());
  },
};
