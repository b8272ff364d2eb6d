import { PDFDocument } from "pdf-lib";

export async function run() {
  const made = await PDFDocument.create();
  made.setTitle("Zoë");
  made.addPage().drawText("Hello");
  const read = await PDFDocument.load(await made.save());
  return [read.getPageCount(), read.getTitle()];
}
