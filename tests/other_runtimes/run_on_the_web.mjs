// Runs a model in onnxruntime-web, feeding its state back as a web page would.
// Standard input is JSON: the model's path, the inputs of each step, and the state with its shapes and outputs.
// Standard output is the outputs of each step.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const ort = createRequire(import.meta.url)("onnxruntime-web"); // unlike import, require follows NODE_PATH
ort.env.wasm.numThreads = 1;

const { path, steps, state } = JSON.parse(readFileSync(0, "utf8"));
const session = await ort.InferenceSession.create(readFileSync(path), { executionProviders: ["wasm"] });

const feeds = {};
for (const { input, shape } of state) {
  const size = shape.reduce((a, b) => a * b, 1);
  feeds[input] = new ort.Tensor("float32", new Float32Array(size), shape);
}
const results = [];
for (const inputs of steps) {
  for (const [name, { data, shape }] of Object.entries(inputs)) {
    feeds[name] = new ort.Tensor("float32", Float32Array.from(data), shape);
  }
  const outputs = await session.run(feeds);
  for (const { input, output } of state) {
    feeds[input] = outputs[output];
  }
  results.push(session.outputNames.map((name) => Array.from(outputs[name].data)));
}
process.stdout.write(JSON.stringify(results));
