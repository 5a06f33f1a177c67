// Load for benchmarks/clients.py: load.js ADDRESS TOOL ARGUMENTS CALLERS SECONDS.
// After a second of warm-up, it prints the latency of each call in seconds.

import { Client } from "@toolcar/client";

const [address, tool = "", args, callers, seconds] = process.argv.slice(2);
const client = new Client(address);

async function measure(lengthMs: number) {
  const start = performance.now();
  const latencies: number[] = [];
  const caller = async () => {
    for (let began = start; began < start + lengthMs; began = performance.now()) {
      const { error } = await client.call(tool, args);
      if (error) throw error;
      latencies.push((performance.now() - began) / 1000);
    }
  };
  await Promise.all(Array.from({ length: Number(callers) }, caller));
  return latencies;
}

await measure(1000);
console.log((await measure(Number(seconds) * 1000)).join(" "));
client.close();
