// Load for benchmarks/clients.py: load.js ADDRESS TOOL ARGUMENTS CALLERS SECONDS.
// It prints the calls a second, and the median and 99th percentile latency in ms, as JSON.

import { Client } from "@toolcar/client";

const [address, tool = "", args, callers, seconds] = process.argv.slice(2);
const client = new Client(address);

async function measure(lengthMs: number) {
  const start = performance.now();
  const ms: number[] = [];
  const caller = async () => {
    for (let began = start; began < start + lengthMs; began = performance.now()) {
      const { error } = await client.call(tool, args);
      if (error) throw error;
      ms.push(performance.now() - began);
    }
  };
  await Promise.all(Array.from({ length: Number(callers) }, caller));
  const rate = (ms.length * 1000) / (performance.now() - start);
  ms.sort((a, b) => a - b);
  return { rate, p50: ms[Math.floor(ms.length / 2)], p99: ms[Math.floor(ms.length * 0.99)] };
}

await measure(Number(seconds) * 250); // Warms both sides up.
console.log(JSON.stringify(await measure(Number(seconds) * 1000)));
client.close();
