// Preloaded into a server that would listen on every interface: keeps it to loopback and prints its port.
import { Server } from "node:net";
import process from "node:process";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => process.stdout.write(`port ${this.address().port}\n`));
};
