/** Installs `String.prototype.normalize` on StarlingMonkey. */

import "unorm";
