// Implements tools/text.proto. Calls arrive validated, with their defaults filled in.
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

// The second folder holds the files that the contract imports.
const includeDirs = ["tools", "../../protos"].map((path) =>
  fileURLToPath(new URL(path, import.meta.url)),
);
const contract = loadSync("text.proto", { includeDirs });

function countWords({ request: { text, language } }, respond) {
  const split = (granularity) => [...new Intl.Segmenter(language, { granularity }).segment(text)];
  respond(null, {
    words: split("word").filter((segment) => segment.isWordLike).length,
    sentences: split("sentence").length,
  });
}

const address = process.argv[2] ?? "127.0.0.1:50062";
const server = new grpc.Server();
server.addService(contract["text.v1.Text"], { countWords });
server.bindAsync(address, grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(address.replace(/\d+$/, port));
});
