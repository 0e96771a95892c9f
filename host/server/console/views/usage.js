// Usage over time, by agent or by tenant.

import * as api from "../api.js";
import { createFilterSetter } from "../router.js";
import { renderBarChart, SERIES_COLOR_COUNT } from "../ui/chart.js";
import {
  renderCard,
  renderEmptyState,
  renderPageHeader,
  renderSelect,
  renderStats,
  renderTable,
} from "../ui/components.js";
import { h } from "../ui/dom.js";
import { formatBytes, formatCount, formatDuration } from "../ui/format.js";
import { renderPolledData } from "../ui/polling.js";

/** @import { UsageMetric, ViewContext, Usage, UsageRow } from "../types.js" */
/** @typedef {[name: string, rows: UsageRow[]]} Group */
/** @typedef {[title: string, field: UsageMetric, format: (value: number) => string, scale: number]} MetricDefinition */

/** @typedef {{ since: string, step: string, label: string, axis: Intl.DateTimeFormatOptions }} Period */

/** @type {[Period, Period, ...Period[]]} */
const PERIODS = [
  { since: "1h", step: "1m", label: "Last hour", axis: { timeStyle: "short" } },
  { since: "24h", step: "30m", label: "Last 24 hours", axis: { timeStyle: "short" } },
  { since: "7d", step: "3h", label: "Last 7 days", axis: { month: "short", day: "numeric" } },
  { since: "30d", step: "12h", label: "Last 30 days", axis: { month: "short", day: "numeric" } },
];

/** @type {[MetricDefinition, ...MetricDefinition[]]} */
const CHART_METRICS = [
  ["Tasks", "tasks", formatCount, 1],
  ["Failed turns", "failures", formatCount, 1],
  ["CPU time", "cpuMicros", formatDuration, 1e-3],
  ["Model tokens", "tokens", formatCount, 1],
];

/** @type {MetricDefinition[]} */
const TABLE_METRICS = [...CHART_METRICS, ["Input", "bytesIn", formatBytes, 1], ["Output", "bytesOut", formatBytes, 1]];

/** @type {(rows: UsageRow[], metric: MetricDefinition) => number} */
const sumMetric = (rows, [, field, , scale]) => rows.reduce((total, row) => total + row[field], 0) * scale;

/** @type {(rows: UsageRow[], metric: MetricDefinition) => string} */
const formatTotal = (rows, metric) => metric[2](sumMetric(rows, metric));

/** @param {ViewContext} viewContext */
export function renderUsageView({ signal, tenant, query }) {
  const { since, step, axis } = PERIODS.find(({ since }) => since === query.since) ?? PERIODS[1];
  const groupBy = query.by === "tenant" ? "tenant" : "agent";
  /** @type {[string, string][]} */
  const scopes = [
    ["agent", "This tenant"],
    ["tenant", "All tenants"],
  ];
  /** @type {[string, string][]} */
  const periods = PERIODS.map(({ since, label }) => [since, label]);
  const filters = [
    renderSelect("Show", scopes, groupBy, createFilterSetter("by")),
    renderSelect("Period", periods, since, createFilterSetter("since")),
  ];
  const loadUsage = () => api.getUsage({ tenant: groupBy === "agent" ? tenant.name : null, since, step });

  /** @param {Usage} usage */
  const renderUsage = (usage) => {
    const groups = [...Map.groupBy(usage.series, (row) => row[groupBy])];
    groups.sort(([, a], [, b]) => sumMetric(b, CHART_METRICS[0]) - sumMetric(a, CHART_METRICS[0]));
    const stored = formatBytes(usage.storage.reduce((total, { bytes }) => total + bytes, 0));
    const quota = groupBy === "agent" && usage.storage[0]?.quota;
    /** @type {[string, string][]} */
    const metrics = CHART_METRICS.map((metric) => [metric[0], formatTotal(usage.series, metric)]);
    const summary = renderStats([...metrics, [quota ? `Stored, of ${formatBytes(quota)}` : "Stored", stored]]);
    if (!groups.length) {
      return [
        summary,
        h("div", "card", renderEmptyState("usage", "No usage in this period", "It shows here soon after a task runs.")),
      ];
    }
    /** @type {[string, (group: Group) => string, "end"][]} */
    const columns = TABLE_METRICS.map((metric) => [metric[0], ([, rows]) => formatTotal(rows, metric), "end"]);
    const breakdown = renderTable(groups, [["Name", ([name]) => h("strong", {}, name)], ...columns]);
    return [summary, h("div", "chart-grid", renderCharts(usage, groups, axis)), renderCard(`By ${groupBy}`, breakdown)];
  };
  const subtitle = groupBy === "agent" ? `What the agents of ${tenant.name} have used.` : "What each tenant has used.";
  return [renderPageHeader("Usage", subtitle, filters), renderPolledData(signal, 5000, loadUsage, renderUsage)];
}

/**
 * @param {Usage} usage
 * @param {Group[]} groups Largest first.
 * @param {Intl.DateTimeFormatOptions} axis
 */
function renderCharts({ since, stepSeconds, series }, groups, axis) {
  const step = stepSeconds * 1000;
  /** @param {string} timestamp */
  const getIntervalIndex = (timestamp) => Math.floor(Date.parse(timestamp) / step);
  const firstIndex = getIntervalIndex(since);
  // The browser's clock may be behind the host's.
  const lastIndex = series.reduce(
    (latest, { at }) => Math.max(latest, getIntervalIndex(at)),
    Math.floor(Date.now() / step),
  );
  const times = Array.from({ length: lastIndex - firstIndex + 1 }, (_, index) => new Date((firstIndex + index) * step));
  /** @type {Group} */
  const otherGroup = ["All others", groups.slice(SERIES_COLOR_COUNT - 1).flatMap(([, rows]) => rows)];
  const visibleGroups =
    groups.length > SERIES_COLOR_COUNT ? [...groups.slice(0, SERIES_COLOR_COUNT - 1), otherGroup] : groups;

  return CHART_METRICS.map((metric) => {
    const [title, , format] = metric;
    const chartSeries = visibleGroups.map(([name, rows]) => {
      const byInterval = Map.groupBy(rows, ({ at }) => getIntervalIndex(at) - firstIndex);
      return { name, values: times.map((_, index) => sumMetric(byInterval.get(index) ?? [], metric)) };
    });
    const chart = renderBarChart({
      title,
      times,
      series: chartSeries,
      format,
      axis: new Intl.DateTimeFormat(undefined, axis),
    });
    return renderCard(title, h("div", "padded", chart), h("span", "muted small", `per ${formatDuration(step)}`));
  });
}
