/** Installs `structuredClone`, unless the engine's conforms. */

import "core-js/modules/web.structured-clone.js";
