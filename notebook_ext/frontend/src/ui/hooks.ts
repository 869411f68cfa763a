/** Hooks for element sizes, scrolling and derived state. */
import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export type Ref<Element> = RefObject<Element | null>;

/** Returns the current size of an element. A hidden element retains its last size. */
export function useSize(ref: Ref<Element>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    if (!ref.current) return;
    const element = ref.current;
    function updateSize() {
      const { clientWidth: width, clientHeight: height } = element;
      setSize((previous) =>
        !width || (width === previous.width && height === previous.height) ? previous : { width, height },
      );
    }
    const observer = new ResizeObserver(() => requestAnimationFrame(updateSize));
    observer.observe(element);
    updateSize();
    return () => observer.disconnect();
  }, [ref]);
  return size;
}

/** Scrolls `container` until a vertical range is visible. `scrollIntoView` would also scroll the notebook. */
export function scrollToRange(container: Element, top: number, height: number, headerHeight = 0): void {
  if (top < container.scrollTop + headerHeight || top + height > container.scrollTop + container.clientHeight) {
    container.scrollTop = top - height * Math.round(container.clientHeight / 3 / height);
  }
}

/** Returns a ref for a container that scrolls to its current or initial item when `inputs` change. */
export function useScrollToCurrent(inputs: unknown[]): Ref<HTMLElement> {
  const ref = useRef<HTMLElement>(null);
  const { width } = useSize(ref);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new width rewraps the lines, which moves the item
  useLayoutEffect(() => {
    const container = ref.current;
    const originalLine = container?.querySelector('.side-by-side > :nth-child(odd)[aria-current="true"]');
    const item = (
      originalLine ?? container?.querySelector('[aria-current="true"], [data-start]')
    )?.getBoundingClientRect();
    if (container && item)
      scrollToRange(container, item.top - container.getBoundingClientRect().top + container.scrollTop, item.height, 28);
  }, [...inputs, width]);
  return ref;
}

/** Returns `value` and a setter that overrides it. The override expires when `resetKey` changes. */
export function useOverride<Value>(value: Value, resetKey: unknown): [Value, (value: Value) => void] {
  const [override, setOverride] = useState<{ value: Value; resetKey: unknown }>();
  return [
    override && override.resetKey === resetKey ? override.value : value,
    (value) => setOverride({ value, resetKey }),
  ];
}
