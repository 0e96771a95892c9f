/**
 * Turns on QuickJS's checks for stack overflow, which then throw a `RangeError` where the sandbox would trap. The engine
 * has the checks, but leaves `JSRuntime.stack_limit` at 0 on WASI, and the toolchain has no option for it. So each load
 * of that field is replaced by a constant, in as many bytes.
 */

/** The stack in linear memory grows down from this address. */
const STACK_TOP = 1 << 20;
/** Low enough that the host's own stack for the guest (`MAX_WASM_STACK`) does not run out first. */
const STACK_BYTES = 512 << 10;
/** `i32.const 636`, `i32.add`, `i32.load`, and how often componentize-qjs 0.5.0 has them. */
const LOAD_STACK_LIMIT = Buffer.from("41fc046a280200", "hex");
const CHECK_COUNT = 38;
const [DROP, I32_CONST] = [0x1a, 0x41];

/** Edits `component` in place. */
export function setStackLimit(component: Buffer): void {
  const limit = STACK_TOP - STACK_BYTES;
  const paddedLeb128 = [0, 7, 14, 21].map((shift) => ((limit >> shift) & 0x7f) | 0x80).concat(0);
  let checkCount = 0;
  for (
    let offset = component.indexOf(LOAD_STACK_LIMIT);
    offset >= 0;
    offset = component.indexOf(LOAD_STACK_LIMIT, offset)
  ) {
    component.set([DROP, I32_CONST, ...paddedLeb128], offset);
    checkCount++;
  }
  if (checkCount !== CHECK_COUNT)
    throw new Error(`expected ${CHECK_COUNT} stack checks in QuickJS, found ${checkCount}`);
}
