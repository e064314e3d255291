// Prints the one text value that a query gives on a trace, using the Perfetto UI's engine.
// Usage: node perfetto-query.js UI_FOLDER TRACE SQL
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [folder, trace, sql] = process.argv.slice(2);

// Just enough protobuf for TraceProcessorRpcStream.
const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const field = (id, bytes) =>
  Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(bytes.length)]), bytes]);
const rpc = (method, body = Buffer.alloc(0)) =>
  field(1, Buffer.concat([Buffer.from([2 * 8, method]), body]));
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

// The engine expects to be a web worker.
Object.assign(globalThis, {
  self: globalThis,
  location: { href: "file:///" },
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    open(_method, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  },
});
const nodeProcess = process;
delete globalThis.process;
console.warn = () => {};
vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));

setTimeout(() => {
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  self.onmessage({ data: port });
  port.onmessage({ data: rpc(APPEND, field(101, fs.readFileSync(trace))) });
  port.onmessage({ data: rpc(FINALIZE) });
  const query = Buffer.from(`select '<<' || (${sql}) || '>>' as answer`);
  port.onmessage({ data: rpc(QUERY, field(103, field(1, query))) });
  const text = Buffer.concat(replies).toString();
  const answer = text.match(/<<([^']*?)>>\0/s);
  console.log(answer ? answer[1] : text);
  nodeProcess.exitCode = answer ? 0 : 1;
});
