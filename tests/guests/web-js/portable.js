// Checks that must give the same result in the sandbox as in Node.js. Each takes the URL of server.mjs.

import * as language from "./portable/language.js";
import * as node from "./portable/node.js";
import * as streams from "./portable/streams.js";
import * as web from "./portable/web.js";

export const checks = { ...language, ...node, ...streams, ...web };
