import axios from "axios";

export async function run({ origin }) {
  const { status, data } = await axios.post(`${origin}/coded/identity`, { a: "é" }, { proxy: false });
  return [status, data];
}
