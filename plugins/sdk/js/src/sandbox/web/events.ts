/** Installs `EventTarget` and its events. */

import { Event, EventTarget, setErrorHandler, setWarningHandler } from "event-target-shim";
import { defineGlobalClasses } from "../runtime/globals.ts";

class CustomEvent extends Event {
  readonly detail: unknown;

  constructor(type: string, options: CustomEventInit = {}) {
    super(type, options);
    this.detail = options.detail ?? null;
  }
}

setErrorHandler((error: Error) => console.error("An event listener threw", error));
// Its warnings are for operations that the standard ignores, such as adding a listener twice.
setWarningHandler(() => {});
defineGlobalClasses({ CustomEvent, Event, EventTarget });
