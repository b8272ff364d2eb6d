import * as cheerio from "cheerio";

export function run() {
  const $ = cheerio.load("<ul><li class=a>One &amp; all<li><a href=/b>Two</a></ul>");
  $("li.a").addClass("first");
  return [
    $("li")
      .toArray()
      .map((item) => $(item).text()),
    $("a").attr("href"),
    $.html(),
  ];
}
