import { adaptExecutor, type Executor, type ExecutorCard } from "./adapters/executor/index.ts";
import type { Message } from "./content.ts";
import type { AgentCard, Handler, HandlerResult, SkillCard } from "./declarations.ts";
import { Outcome } from "./outcome.ts";
import { Task } from "./task.ts";

const task = new Task();

/** An agent's card and handlers. A skill that only the operator's `card` declares goes to the first handler. */
export class Agent {
  private readonly card: AgentCard;
  private readonly skills: { card: SkillCard; handler: Handler }[] = [];
  private cancelHandler: ((task: Task) => unknown) | undefined;

  constructor(card: AgentCard = {}) {
    if (typeof card !== "object") throw new TypeError("write new Agent({ name, description })");
    this.card = card;
  }

  /** Hosts an `AgentExecutor` of `@a2a-js/sdk` 1.x or 0.3 unchanged, with the skills of its `AgentCard`. */
  static fromExecutor(executor: Executor, card: ExecutorCard, options: Pick<AgentCard, "wants"> = {}): Agent {
    const adapter = adaptExecutor(executor, card);
    const agent = new Agent({ ...adapter.card, ...options }).onCancel(adapter.cancel);
    for (const skill of adapter.skills) agent.skill(skill, adapter.execute);
    return agent;
  }

  skill(card: SkillCard, handler: Handler): this {
    if (typeof card?.id !== "string" || typeof handler !== "function") {
      throw new TypeError('write agent.skill({ id: "some-id" }, (task, message) => ...)');
    }
    if (this.skills.some((skill) => skill.card.id === card.id))
      throw new Error(`the skill ${card.id} is declared twice`);
    this.skills.push({ card, handler });
    return this;
  }

  /** Sets a function that cleans up after a canceled task, from its saved state, under a short deadline. */
  onCancel(cancelHandler: (task: Task) => unknown): this {
    this.cancelHandler = cancelHandler;
    return this;
  }

  manifest(): string {
    if (this.skills.length === 0) throw new Error("the agent has no skills: call agent.skill(...)");
    return JSON.stringify({ ...this.card, skills: this.skills.map((skill) => skill.card) });
  }

  /** @internal */
  execute(message: Message): Outcome | Promise<Outcome> {
    const id = this.skills.length > 1 ? task.skill : undefined;
    const skill = (id && this.skills.find(({ card }) => card.id === id)) || this.skills[0];
    const result = skill?.handler(task, message);
    return result instanceof Promise ? result.then(toOutcome) : toOutcome(result);
  }

  /** @internal */
  cancel(): unknown {
    return this.cancelHandler?.(task);
  }
}

function toOutcome(result: HandlerResult): Outcome {
  return result instanceof Outcome ? result : new Outcome("completed", result ?? null);
}
