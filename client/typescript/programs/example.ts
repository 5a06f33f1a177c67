// Calls a tool of examples/quickstart, which `make run` serves.

import { Client, ErrorCode } from "@toolcar/client";

const client = new Client(process.env.TOOLCAR_ADDRESS ?? "127.0.0.1:50051");

// An object, or the model's text, untouched.
for (const args of [{ resource_key: "orders-db" }, '{"resource_key": ""}']) {
  const outcome = await client.call<{ window_days: number }>("query_resource_summary", args);
  if (outcome.error) {
    console.log(ErrorCode[outcome.error.code]); // outcome.content tells the model what to fix.
  } else {
    console.log(`${outcome.value.window_days} days`);
  }
}
client.close();
