// usage: node report_check.js REPORT.html MANY.html
// Opens the reports that read_test.c makes, and uses them as an auditor would.
"use strict";
const assert = require("assert");
const { open, requests, run, send, value } = require("./browser.js");

function shown(section) {
  return value(`[...document.querySelectorAll("#${section} tbody tr")]
    .filter((row) => row.offsetHeight).map((row) => row.querySelector("code").textContent)`);
}

function sessions() {
  return value(`[...document.querySelectorAll("summary")].map((row) => row.innerText.replace(/\\s+/g, " "))`);
}

async function checkTwoSessions(path) {
  await open(path);
  assert.equal(await value("document.title"), "Postern audit report");
  assert.deepEqual(await value("[document.images.length, document.scripts.length]"), [0, 1]);
  assert.match(await value("asks.innerText"), /<img src=x onerror.*\\x1b\[2J[^]*<b>unsure<\/b>[^]*allowed by a person/);
  assert.ok(await value("document.querySelector('svg rect.bad').getBoundingClientRect().height > 0"));
  assert.equal((await shown("hosts")).length, 3);

  await value("words.focus()");
  await send("Input.insertText", { text: "B.example" });
  assert.deepEqual([await shown("hosts"), await shown("asks")], [["b.example.com:443"], ["b.example.com:443"]]);
  await value("words.value = ''; decision.value = 'deny'; decision.dispatchEvent(new Event('input'))");
  assert.deepEqual([await shown("hosts"), await shown("asks")], [["192.0.2.7:22"], ["git push"]]);
  assert.deepEqual(requests.filter((request) => !request.startsWith("data:")), [`file://${path}`]);
}

async function checkManySessions(path) {
  await open(path);
  assert.match(await value("verdict.innerText"), /^1 log is broken.* 151 logs verify/);
  const first = await sessions();
  assert.equal(first.length, 100);
  assert.match(first[0], /^broken .*20260101-old lab .*npm install/);
  assert.match(first[1], /20260202-new.*1 refusal.*1 ask allowed/);
  assert.doesNotMatch(await value("sessions.innerText"), /a\.example\.com/);
  await value("document.querySelector('summary').click()");
  assert.match(await value("sessions.innerText"), /This log is broken: record 2[^]*a\.example\.com:443\s+once by a rule/);

  await value("document.querySelector('#sessions button').click()");
  assert.equal((await sessions()).length, 152);
  await value("unusual.click()");
  assert.equal((await sessions()).length, 2);
  await value("unusual.click(); words.focus()");
  await send("Input.insertText", { text: "<TASK-000>" });
  assert.match(await value("sessions.innerText"), /1 of 152[^]*<task-000>[^]*Model\s+m[^]*modified\s+src\/a\.c/);
}

run(async () => {
  await checkTwoSessions(process.argv[2]);
  await checkManySessions(process.argv[3]);
});
