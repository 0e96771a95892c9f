import type { Json } from "../../content.ts";

type Listener = (event?: Json) => void;

/** The SDK's `ExecutionEventBus`, without its dependency on `EventTarget`. */
export class EventBus {
  private listeners: { name: string; listener: Listener; isOnce: boolean }[] = [];
  private readonly consume: Listener;

  /** `consume` receives each event first, and `removeAllListeners` does not remove it. */
  constructor(consume: Listener) {
    this.consume = consume;
  }

  publish(event: Json): void {
    this.consume(event);
    this.notifyListeners("event", event);
  }

  finished(): void {
    this.notifyListeners("finished");
  }

  on(name: string, listener: Listener): this {
    this.listeners.push({ name, listener, isOnce: false });
    return this;
  }

  once(name: string, listener: Listener): this {
    this.listeners.push({ name, listener, isOnce: true });
    return this;
  }

  off(name: string, listener: Listener): this {
    this.listeners = this.listeners.filter((entry) => entry.name !== name || entry.listener !== listener);
    return this;
  }

  removeAllListeners(name?: string): this {
    this.listeners = this.listeners.filter((entry) => name !== undefined && entry.name !== name);
    return this;
  }

  private notifyListeners(name: string, event?: Json): void {
    const matches = this.listeners.filter((entry) => entry.name === name);
    this.listeners = this.listeners.filter((entry) => entry.name !== name || !entry.isOnce);
    for (const { listener } of matches) listener.call(this, event);
  }
}
