/** The logarithmic axis of the error plots. */
import { clamp } from "../math.ts";

export const HEIGHT = 104;
export const [LEFT, TOP, BOTTOM] = [46, 20, HEIGHT - 9];
const [MIN_EXPONENT, MAX_EXPONENT] = [-9, 1]; // powers of ten
const TICKS: [string, number][] = [
  ["1", 1],
  ["1e-3", 1e-3],
  ["1e-6", 1e-6],
  ["0", 0],
];

/** Returns the y coordinate of `error`. */
export function getErrorY(error: number): number {
  const fraction = error ? clamp((Math.log10(error) - MIN_EXPONENT) / (MAX_EXPONENT - MIN_EXPONENT), 0.04, 1) : 0;
  return BOTTOM - fraction * (BOTTOM - TOP);
}

/** Shows the title, the tick labels, and grid lines of length `width`. */
export function ErrorAxis({ width }: { width: number }) {
  return (
    <>
      <text x={LEFT - 6} y={13} text-anchor="end">
        error
      </text>
      {TICKS.map(([label, error]) => (
        <g key={label} transform={`translate(${LEFT} ${getErrorY(error)})`}>
          <line x2={width} />
          <text x={-6} y={3} text-anchor="end">
            {label}
          </text>
        </g>
      ))}
    </>
  );
}
