// The agent of the case `js-overlap`.

import { Agent } from "warren";

export default new Agent({ name: "Timing" }).skill({ id: "fetch" }, async (task, message) => {
  const urls = message.text.split(" ");
  const stream = task.stream();
  const relayBody = async (url) => {
    for await (const text of (await fetch(url)).body.pipeThrough(new TextDecoderStream())) stream.write(text);
  };
  await Promise.all(urls.map(relayBody));
});
