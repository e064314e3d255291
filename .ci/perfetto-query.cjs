// Prints the one text value that a query gives on a trace, using the Perfetto UI's engine.
// Usage: node perfetto-query.cjs UI_FOLDER TRACE SQL
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [folder, trace, sql] = process.argv.slice(2);

// Just enough protobuf for TraceProcessorRpcStream.
/** @type {(n: number) => number[]} */
const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
/** @type {(id: number, bytes: Uint8Array) => Buffer} */
const field = (id, bytes) =>
  Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(bytes.length)]), bytes]);
/** @type {(method: number, body?: Uint8Array) => Buffer} */
const rpc = (method, body = Buffer.alloc(0)) =>
  field(1, Buffer.concat([Buffer.from([2 * 8, method]), body]));
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

// The engine expects to be a web worker.
/** @typedef {{onmessage?: (message: {data: unknown}) => void}} Listener */
/** @type {Listener & {process?: unknown}} */
const worker = Object.assign(globalThis, {
  self: globalThis,
  location: { href: "file:///" },
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    /** @type {(method: string, name: string) => void} */
    open(_method, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  },
});
const nodeProcess = process;
delete worker.process;
console.warn = () => {};
vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));

setTimeout(() => {
  /** @type {Buffer[]} */
  const replies = [];
  /** @type {Listener & {postMessage: (bytes: Uint8Array) => void}} */
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  worker.onmessage?.({ data: port });
  port.onmessage?.({ data: rpc(APPEND, field(101, fs.readFileSync(trace))) });
  port.onmessage?.({ data: rpc(FINALIZE) });
  const query = Buffer.from(`select '<<' || (${sql}) || '>>' as answer`);
  port.onmessage?.({ data: rpc(QUERY, field(103, field(1, query))) });
  const text = Buffer.concat(replies).toString();
  const answer = text.match(/<<([^']*?)>>\0/s);
  console.log(answer ? answer[1] : text);
  nodeProcess.exitCode = answer ? 0 : 1;
});
