import { lowerReply, Parts, type Reply } from "./content.ts";
import type * as wit from "./contract.ts";

/** How a turn ends. The reply, if any, becomes the task's status message. */
export class Outcome {
  readonly state: wit.OutcomeState;
  /** @internal */
  readonly lowered: wit.Reply | null;

  constructor(state: wit.OutcomeState, reply: Reply | null | undefined) {
    this.state = state;
    this.lowered = reply === undefined || reply === null ? null : lowerReply(reply);
  }

  get message(): Parts | undefined {
    return this.lowered ? new Parts(this.lowered.parts) : undefined;
  }

  get text(): string {
    return this.message?.text ?? "";
  }
}

/** Completes the task. A handler that returns content, or nothing, does the same. */
export const completed = (reply?: Reply): Outcome => new Outcome("completed", reply);

/** Waits, holding no sandbox, until the client sends another message; the handler then runs again. */
export const inputRequired = (question?: Reply): Outcome => new Outcome("input-required", question);

/** As `inputRequired`, for a credential. */
export const authRequired = (prompt?: Reply): Outcome => new Outcome("auth-required", prompt);

export const rejected = (reason?: Reply): Outcome => new Outcome("rejected", reason);

export const failed = (reason?: Reply): Outcome => new Outcome("failed", reason);

/** A bare answer that creates no task. If the task already exists, this completes it. */
export const reply = (answer: Reply): Outcome => new Outcome("reply", answer ?? "");
