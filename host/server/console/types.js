// The types of docs/admin-api.md and A2A 1.0, limited to the fields that the console reads.

/**
 * @typedef {{ text?: string, raw?: string, url?: string, data?: unknown, mediaType?: string, filename?: string }} Part
 * @typedef {{ messageId: string, role: string, parts: Part[], contextId?: string, taskId?: string, metadata?: object }} Message
 * @typedef {{ artifactId: string, name?: string, description?: string, parts: Part[] }} Artifact
 * @typedef {{ artifact: Artifact, append?: boolean }} ArtifactChunk
 * @typedef {{ state: string, message?: Message, timestamp: string }} Status
 * @typedef {{ agent: string, skill: string, version: string }} TaskRoute
 * @typedef {{ id: string, contextId: string, status: Status, artifacts?: Artifact[], metadata?: { warren: TaskRoute } }} Task
 * @typedef {{ task?: Task, message?: Message, statusUpdate?: { status: Status }, artifactUpdate?: ArtifactChunk }} StreamEvent
 */

/**
 * @typedef {{ id: string, name: string, description: string, tags: string[], examples: string[], scopes: string[] }} Skill
 * @typedef {{ name: string, description: string, version: string, inputModes: string[], outputModes: string[], skills: Skill[] }} Card
 * @typedef {{ tenant: string | null, subject: string, message: string }} LoadProblem
 */

/**
 * @typedef {object} Agent
 * @property {string} name
 * @property {string} path
 * @property {string} plugin
 * @property {string} version
 * @property {number} size
 * @property {boolean} resumable
 * @property {{ tenant: string, at: string }} deployment
 * @property {Card} card
 * @property {{ memory: number, cpuSeconds: number, turnSeconds: number, output: number, log: number }} limits
 * @property {Record<string, string[]>} grants
 * @property {{ line: string }[]} ungranted
 */

/**
 * @typedef {{ name: string, path: string, agents: Agent[], load: { running: number, queued: number, memory: number } }} Tenant
 * @typedef {{ role: "operator" | "deployer", tenants: Tenant[], problems: LoadProblem[] }} Overview
 * @typedef {{ version: string | null, cardVersion: string | null, size: number | null, source: string, at: string }} Deployment
 * @typedef {{ version: string | null, deployments: Deployment[] }} DeploymentHistory
 */

/**
 * @typedef {object} TaskRecord
 * @property {string} id
 * @property {string} contextId
 * @property {string} tenant
 * @property {string} caller
 * @property {string | null} parent
 * @property {string} state
 * @property {string} created
 * @property {string} updated
 * @property {number} restarts
 * @property {number} bytes
 */

/**
 * @typedef {TaskRecord & TaskRoute} TaskSummary
 * @typedef {{ received?: { message: Message }, status?: Status, artifact?: ArtifactChunk }} TimelineEntry
 * @typedef {{ entries: TimelineEntry[], next: number, hasMore: boolean }} Timeline
 * @typedef {TaskSummary & { task: Task, timeline: Timeline, children: TaskSummary[] }} TaskDetail
 * @typedef {{ tasks: TaskSummary[], nextPageToken: string | null, total: number }} TaskPage
 * @typedef {{ at: string, tenant: string, agent: string, task: string, level: "debug" | "info" | "warn" | "error", text: string }} LogLine
 */

/**
 * @typedef {"tasks" | "turns" | "failures" | "cpuMicros" | "bytesIn" | "bytesOut" | "tokens"} UsageMetric
 * @typedef {Record<UsageMetric, number> & { tenant: string, agent: string, at: string }} UsageRow
 * @typedef {{ since: string, stepSeconds: number, series: UsageRow[], storage: { bytes: number, quota: number | null }[] }} Usage
 */

/**
 * @typedef {{ agent: string, skill: string, score: number, excluded?: string, reasons: { term: string }[] }} RankedSkill
 * @typedef {{ route: { agent?: string, skill?: string, rule?: string, explanation?: string }, ranking: RankedSkill[] }} RouteExplanation
 */

/**
 * @typedef {object} ViewContext The argument of every view.
 * @property {AbortSignal} signal Aborted on navigation to another view.
 * @property {Overview} overview
 * @property {Tenant} tenant
 * @property {string} id The route segment after the view name.
 * @property {Record<string, string | undefined>} query
 */

export {};
