// Prints the result of each portable check under Node.js itself. Usage: node reference.mjs SERVER_URL

import { checks } from "./portable.js";

// `AbortSignal.timeout` does not keep Node.js running.
setInterval(() => {}, 1000);
const results = {};
for (const [name, check] of Object.entries(checks)) results[name] = await check(process.argv[2]);
console.log(JSON.stringify(results));
process.exit();
