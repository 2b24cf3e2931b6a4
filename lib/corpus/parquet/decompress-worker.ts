// The thread that decompresses one large page.

import { parentPort, workerData } from "node:worker_threads";
import { expand } from "./decompress.js";

const output = await expand(workerData.codec, workerData.input, workerData.length);
parentPort?.postMessage(output, [output.buffer as ArrayBuffer]);
