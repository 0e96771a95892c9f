// A stacked bar chart over time. The pointer or the arrow keys select the bar for the tooltip.

import { h, setChildren, setStyle } from "./dom.js";

/** @typedef {{ name: string, values: number[] }} Series */

const GRID_LINE_COUNT = 4;
const TIME_LABEL_COUNT = 5;

/** The number of `--series-N` colors in theme.css. */
export const SERIES_COLOR_COUNT = 6;

/**
 * @param {HTMLElement} element
 * @param {number} index
 */
const setSeriesColor = (element, index) => setStyle(element, { "--series": `var(--series-${index})` });

/**
 * Returns the smallest round step for which the grid covers `maxValue`.
 * @param {number} maxValue
 */
function computeGridStep(maxValue) {
  const minStep = Math.max(1, maxValue / GRID_LINE_COUNT);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  return magnitude * ([1, 2, 3, 5].find((factor) => factor * magnitude >= minStep) ?? 10);
}

/**
 * @param {object} chart
 * @param {string} chart.title
 * @param {Date[]} chart.times The start time of each bar.
 * @param {Series[]} chart.series
 * @param {(value: number) => string} chart.format
 * @param {Intl.DateTimeFormat} chart.axis
 */
export function renderBarChart({ title, times, series, format, axis }) {
  const totals = times.map((_, barIndex) => series.reduce((sum, { values }) => sum + (values[barIndex] ?? 0), 0));
  const step = computeGridStep(Math.max(...totals));
  /** @param {number} barIndex */
  const renderSegments = (barIndex) =>
    series.map(({ values }, index) => {
      const fraction = (values[barIndex] ?? 0) / (step * GRID_LINE_COUNT);
      return fraction > 0 && setStyle(setSeriesColor(h("i"), index), { height: `${100 * fraction}%` });
    });
  const renderSwatches = () => series.map(({ name }, index) => setSeriesColor(h("span", "swatch", name), index));
  const bars = times.map((_, barIndex) =>
    h("div", { class: "bar", pointerenter: () => selectBar(barIndex) }, renderSegments(barIndex)),
  );
  const tooltip = h("div", { class: "tooltip", role: "status" });

  let activeIndex = -1;
  /** @param {number} barIndex A negative index clears the selection. */
  function selectBar(barIndex) {
    bars[activeIndex]?.classList.remove("active");
    activeIndex = barIndex;
    if (barIndex < 0) return setChildren(tooltip);
    bars[barIndex]?.classList.add("active");
    const timeLabel = times[barIndex]?.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    const rows = renderSwatches().map((swatch, index) =>
      h("div", "row space-between", swatch, format(series[index]?.values[barIndex] ?? 0)),
    );
    setChildren(tooltip, h("strong", {}, timeLabel), rows);
    setStyle(tooltip, barIndex < bars.length / 2 ? { left: "auto", right: "0" } : { left: "44px", right: "auto" });
  }

  const label = `${title} over time. Use the arrow keys to read each bar.`;
  const lastIndex = bars.length - 1;
  const plot = h("div", { class: "plot", tabindex: 0, role: "application", "aria-label": label }, bars);
  plot.addEventListener("focus", () => selectBar(activeIndex < 0 ? lastIndex : activeIndex));
  for (const event of ["blur", "pointerleave"]) plot.addEventListener(event, () => selectBar(-1));
  plot.addEventListener("keydown", (event) => {
    const nextIndex = { ArrowLeft: activeIndex - 1, ArrowRight: activeIndex + 1, Home: 0, End: lastIndex }[event.key];
    if (nextIndex === undefined) return;
    event.preventDefault();
    selectBar(Math.min(lastIndex, Math.max(0, nextIndex)));
  });

  const scale = Array.from({ length: GRID_LINE_COUNT + 1 }, (_, line) =>
    h("span", {}, line ? format(line * step) : "0"),
  );
  const labels = Array.from({ length: TIME_LABEL_COUNT }, (_, index) =>
    h("span", {}, axis.format(times[Math.round((index * lastIndex) / (TIME_LABEL_COUNT - 1))])),
  );
  return h(
    "div",
    "chart",
    h("div", "scale", scale),
    plot,
    h("div", "times", labels),
    h("div", "legend", renderSwatches()),
    tooltip,
  );
}
