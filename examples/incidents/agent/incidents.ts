/** Fictional incidents, and root-cause analysis of a trace. */

export interface Span {
  service: string;
  ms: number;
  error?: string;
  /** Child spans, which ran sequentially. */
  calls?: Span[];
}

export interface Incident {
  trace_id: string;
  title: string;
  severity: "critical" | "minor";
  trace: Span;
}

export const INCIDENTS: Incident[] = [
  {
    trace_id: "4bf92f3577b34da6",
    title: "Checkout fails",
    severity: "critical",
    trace: {
      service: "storefront",
      ms: 5090,
      error: "HTTP 502",
      calls: [
        { service: "basket", ms: 35 },
        {
          service: "payments",
          ms: 5030,
          error: "HTTP 500",
          calls: [{ service: "payments-db", ms: 5000, error: "connection pool exhausted" }],
        },
      ],
    },
  },
  {
    trace_id: "a3ce929d0e0e4736",
    title: "Search is slow",
    severity: "minor",
    trace: {
      service: "storefront",
      ms: 2400,
      calls: [{ service: "search", ms: 2350, calls: [{ service: "search-index", ms: 150 }] }],
    },
  },
];

export interface Diagnosis {
  service: string;
  cause: string;
  /** The services from the root span to the root cause. */
  path: string[];
}

/** Selects the deepest failed span, or else the span with the largest self time. */
export function diagnoseTrace(trace: Span): Diagnosis {
  const flattenSpans = ({ service, ms, error, calls = [] }: Span, parentPath: string[]): SpanSummary[] => {
    const path = [...parentPath, service];
    const selfTimeMs = calls.reduce((remainingMs, call) => remainingMs - call.ms, ms);
    return [{ service, path, error, selfTimeMs }, ...calls.flatMap((call) => flattenSpans(call, path))];
  };
  const getFailureDepth = ({ error, path }: SpanSummary) => (error ? path.length : 0);
  const { service, path, error, selfTimeMs } = flattenSpans(trace, []).reduce((worst, next) =>
    (getFailureDepth(next) - getFailureDepth(worst) || next.selfTimeMs - worst.selfTimeMs) > 0 ? next : worst,
  );
  return { service, path, cause: error ?? `${selfTimeMs} of ${trace.ms} ms spent in its own work` };
}

interface SpanSummary {
  service: string;
  path: string[];
  error: string | undefined;
  selfTimeMs: number;
}
