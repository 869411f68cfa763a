/** The entry point: loader.ts calls `renderWidget`, and an offline page mounts the app on load. */
import { render } from "preact";
import { App } from "./app.tsx";
import type { WidgetModel } from "./data/comm.ts";
import { createKernelDataSource } from "./data/kernel.ts";
import { createPageDataSource } from "./data/page.ts";

if (document.body.classList.contains("dy2lab-page")) {
  createPageDataSource().then((dataSource) =>
    render(<App dataSource={dataSource} />, document.getElementById("dy2lab") ?? document.body),
  );
}

/** Shows the view of `model` in `element`, and returns a function that removes it. */
export function renderWidget(model: WidgetModel, element: HTMLElement): () => void {
  render(<App dataSource={createKernelDataSource(model)} />, element);
  return () => render(null, element);
}
