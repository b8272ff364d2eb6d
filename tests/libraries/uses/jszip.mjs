import JSZip from "jszip";

export async function run() {
  const bytes = await new JSZip()
    .file("a/b.txt", "é".repeat(999))
    .generateAsync({ type: "uint8array", compression: "DEFLATE" });
  return (await (await JSZip.loadAsync(bytes)).file("a/b.txt").async("string")).length;
}
