/** Export of the graph as an SVG file. */
import type { Rectangle } from "./geometry.ts";

const STYLE_PROPERTIES = ["fill", "stroke", "stroke-width", "font-family", "font-size", "font-weight", "text-anchor"];
const MARGIN = 12;
const REVOKE_DELAY_MS = 60_000; // a browser may read the file after `click` has returned

/** Downloads the graph in its current expansion state as `name`.svg, with computed styles inlined. */
export function downloadSvg(svg: SVGSVGElement, bounds: Rectangle, name: string): void {
  const copy = svg.cloneNode(true) as SVGSVGElement;
  const originals = svg.querySelectorAll("*");
  copy.querySelectorAll("*").forEach((element, i) => {
    const style = getComputedStyle(originals[i]);
    element.removeAttribute("style");
    for (const property of STYLE_PROPERTIES)
      element.setAttribute(property, convertToRgb(style.getPropertyValue(property)));
  });
  const [width, height] = [bounds.width + 2 * MARGIN, bounds.height + 2 * MARGIN];
  copy.firstElementChild?.setAttribute("transform", `translate(${MARGIN - bounds.x} ${MARGIN - bounds.y})`);
  copy.setAttribute("width", String(width));
  copy.setAttribute("height", String(height));
  // A shape, since image editors ignore a CSS background.
  const background = document.createElementNS(svg.namespaceURI, "rect");
  const fill = convertToRgb(getComputedStyle(svg.closest(".dy2lab") ?? svg).backgroundColor);
  for (const [name, value] of Object.entries({ width, height, fill })) background.setAttribute(name, String(value));
  copy.prepend(background);

  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" }));
  link.download = `${name}.svg`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), REVOKE_DELAY_MS);
}

/** Converts `color(srgb r g b)`, which image editors do not parse, to `rgb()`. Other values are unchanged. */
function convertToRgb(value: string): string {
  const channels = value.match(/^color\(srgb ([\d.]+) ([\d.]+) ([\d.]+)/)?.slice(1);
  return channels ? `rgb(${channels.map((channel) => Math.round(Number(channel) * 255)).join(", ")})` : value;
}
