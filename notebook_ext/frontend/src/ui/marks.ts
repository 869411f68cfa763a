/** The marks that show the status of a step or a source line. */
import type { Mark, StepStatus, Verdict } from "../protocol.ts";

/** The sign and the meaning of each mark. Signs make marks distinguishable without colour. */
export const MARKS: Record<Mark, { sign: string; meaning: string }> = {
  same: { sign: "✓", meaning: "same" },
  rounding: { sign: "≈", meaning: "rounding" },
  differs: { sign: "≠", meaning: "differs" },
  "dygraph-only": { sign: "◧", meaning: "dygraph only" },
  "static-only": { sign: "◨", meaning: "static only" },
  "never-ran": { sign: "○", meaning: "never ran" },
  static: { sign: "▶", meaning: "ran statically" },
};

export const VERDICT_SIGNS: Record<Verdict, string> = { match: "✓", diverged: "≠", failed: "✕", "not-compared": "?" };

/** Returns the severity that Python assigned to `status`, or -1 if there is no status. */
export function getSeverity(status: StepStatus | undefined): number {
  return status?.severity ?? -1;
}
