/** `Math.random`, whose state must not come from the build-time snapshot. */

import { hasHostImports } from "../../host.ts";
import { randomBytes } from "../../services/system.ts";

/** A Lehmer generator, for the build, which has no source of randomness on StarlingMonkey. */
let buildTimeState = 1;
let pool: Uint32Array = new Uint32Array(0);
let poolOffset = 0;

/** Draws from the host on first use, so a turn that needs no randomness pays nothing. */
Math.random = (): number => {
  if (!hasHostImports()) {
    buildTimeState = (buildTimeState * 48_271) % 0x7fff_ffff;
    return buildTimeState / 0x7fff_ffff;
  }
  if (poolOffset === pool.length) {
    pool = new Uint32Array(randomBytes(Math.min(16_384, 64 + pool.byteLength * 2)).buffer);
    poolOffset = 0;
  }
  return (((pool[poolOffset++] as number) >>> 11) * 2 ** 32 + (pool[poolOffset++] as number)) / 2 ** 53;
};
