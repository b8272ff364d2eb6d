import Ajv from "ajv";

export function run() {
  const check = new Ajv({ allErrors: true }).compile({
    type: "object",
    required: ["a"],
    properties: { b: { type: "string" } },
  });
  return [check({ b: 1 }), check.errors];
}
