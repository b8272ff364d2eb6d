/** @param {{name: string}} input */
export function greet({ name }) {
  return `Hello, ${name}!`;
}
