/** Small components that several tabs use. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type TabName, useView } from "../context.ts";
import type { AsyncData } from "../data/loading.ts";
import type { Mark, SourceLocation, Summary } from "../protocol.ts";
import type { Selection } from "../selection.ts";
import { MARKS } from "./marks.ts";

/** Shows `text`, with each span between backticks as code. */
export function FormattedText({ text }: { text: string }) {
  return <>{text.split(/`([^`]+)`/).map((fragment, i) => (i % 2 ? <code key={i}>{fragment}</code> : fragment))}</>;
}

/** Returns the short name of `file`. */
export function getFileLabel(summary: Summary, file: string): string {
  return summary.fileLabels[file] ?? file.split(/[\\/]/).at(-1);
}

interface LocationButtonProps {
  location: SourceLocation;
  selection: Selection;
  tab?: TabName;
  /** Whether the label omits the file name. */
  omitsFile?: boolean;
  onClick?(): void;
}

/** Shows a source location as a link that sets `selection` and switches to `tab`. */
export function LocationButton({ location, selection, tab, omitsFile, onClick }: LocationButtonProps) {
  const { dataSource, setSelection } = useView();
  function handleClick() {
    setSelection({ ...selection }, dataSource.summary.report ? tab : undefined);
    onClick?.();
  }
  return (
    <button type="button" class="link location" title={location.file} onClick={handleClick}>
      {omitsFile ? "" : `${getFileLabel(dataSource.summary, location.file)}, `}line {location.line}
    </button>
  );
}

/** Shows the sign of `mark`, with its meaning as a tooltip. */
export function MarkIcon({ mark }: { mark: Mark }) {
  return (
    <span class="sign" data-mark={mark} role="img" aria-label={MARKS[mark].meaning} title={MARKS[mark].meaning}>
      {MARKS[mark].sign}
    </span>
  );
}

/** Shows the sign and the meaning of `mark`. */
export function Badge({ mark }: { mark: Mark }) {
  return (
    <span class="badge" data-mark={mark}>
      {MARKS[mark].sign} {MARKS[mark].meaning}
    </span>
  );
}

/** Shows one badge for each distinct mark in `marks`. */
export function Legend({ marks }: { marks: (Mark | undefined)[] }) {
  const presentMarks = new Set(marks);
  return (
    <span class="legend align-end">
      {(Object.keys(MARKS) as Mark[]).map((mark) => presentMarks.has(mark) && <Badge key={mark} mark={mark} />)}
    </span>
  );
}

/** Shows a button that copies `text` to the clipboard. */
export function CopyButton({ text, label, caption = label }: { text: string; label: string; caption?: string }) {
  const [isCopied, setIsCopied] = useState(false);
  async function copyText() {
    try {
      await navigator.clipboard.writeText(text);
      setIsCopied(true);
      setTimeout(() => setIsCopied(false), 1200);
    } catch {
      prompt("This page cannot access the clipboard. Copy the text from here:", text); // the Clipboard API is unavailable over HTTP
    }
  }
  return (
    <button type="button" aria-label={label} title={text} onClick={copyText}>
      {isCopied ? "Copied" : caption}
    </button>
  );
}

interface ButtonGroupProps<Option> {
  label: string;
  options: Option[];
  selected: Option;
  onSelect(option: Option): void;
}

/** Shows one button for each option, with `selected` pressed. */
export function ButtonGroup<Option extends string>({ label, options, selected, onSelect }: ButtonGroupProps<Option>) {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map((option) => (
        <button type="button" key={option} aria-pressed={option === selected} onClick={() => onSelect(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}

interface SliderProps {
  label: string;
  value: number;
  min: number;
  max: number;
  /** Whether `value` is a subscript, which starts at 0. Otherwise it is an ordinal, which starts at 1. */
  isSubscript?: boolean;
  onChange(value: number): void;
}

/** Shows a slider for an integer from `min` to `max`, inclusive. */
export function Slider({ label, value, min, max, isSubscript, onChange }: SliderProps) {
  const ordinalSuffix = min === 1 ? ` of ${max}` : ""; // a watched function has the steps of only some calls
  const formatValue = (number: number) => (isSubscript ? `[${number}] in ${min}…${max}` : number + ordinalSuffix);
  return (
    <label class="slider">
      <span class="muted">{label}</span>
      <input
        type="range"
        aria-label={label}
        min={min}
        max={max}
        value={value}
        disabled={min === max}
        onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
      <span class="figure" style={{ minWidth: `${formatValue(max).length}ch` }}>
        {formatValue(value)}
      </span>
    </label>
  );
}

/** Shows a message in place of missing content. */
export function EmptyState({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

/** Shows that `asyncData` is loading, or its error and a button to retry. */
export function LoadingIndicator({ asyncData }: { asyncData: AsyncData<unknown> }) {
  const isOffline = useView().dataSource.summary.environment.type === "page";
  const text = isOffline ? "Loading…" : "Waiting for the kernel, which answers only while no cell is running…";
  if (!asyncData.error) return <p class="empty waiting">{text}</p>;
  return (
    <p class="empty" role="alert">
      <FormattedText text={asyncData.error} />{" "}
      <button type="button" onClick={asyncData.retry}>
        Retry
      </button>
    </p>
  );
}

/** Shows a list of names and values. */
export function PropertyList({ properties }: { properties: [name: string, value: ComponentChildren][] }) {
  return (
    <dl class="facts">
      {properties.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
