// usage: node report_time.js REPORT.html
// For the benchmark: prints how long Chromium takes to open and paint a report, and to filter it.
"use strict";
const { open, run, send, value } = require("./browser.js");

async function timed(name, act) {
  const began = performance.now();
  await act();
  await send("Page.captureScreenshot");
  console.log(`  ${name.padEnd(28)} ${((performance.now() - began) / 1000).toFixed(2).padStart(10)} s`);
}

run(async () => {
  await send("Browser.getVersion");
  await timed("open it in Chromium", () => open(process.argv[2]));
  await timed("filter it", () => value("words.value = 'host7.'; words.dispatchEvent(new Event('input'))"));
});
