import type { Page } from "playwright-core";
import { expect, type TestContext, test } from "vitest";
import type { RecordStream } from "../../src/model/records.ts";
import { sampler } from "../recording/streams.ts";
import { exported, smallStream, TEMPLATE, visit } from "../view/export/recordings.ts";
import { batchOf, functions, HOSTILE, hitStream, point, script, streamOf } from "../view/streams.ts";

async function report(context: TestContext, stream: RecordStream): Promise<Page> {
  const page = await visit(context, await exported(stream, "report.html"));
  await page.waitForSelector("main:not([aria-busy])");
  if (await page.locator("#timeline").count()) await page.waitForSelector(".scroller[data-to]");
  return page;
}

/** How many nanoseconds the timeline shows. */
function shown(page: Page): Promise<number> {
  return page.$eval(".scroller", ({ dataset }: HTMLElement) => Number(dataset.to) - Number(dataset.from));
}

test("shows the run, with traced strings and names as text", async (context) => {
  const page = await report(context, smallStream());
  expect(await page.textContent("h1")).toBe(`./prog ${HOSTILE}`);
  expect(await page.textContent("#summary")).toMatch(/box · 2024-01-02 .*2 of 12 hits were lost/s);
  expect(await page.textContent("#hits tbody")).toContain("</script><img src=x");
  await page.locator("#flame .d3-flame-graph-label", { hasText: TEMPLATE }).waitFor();
  expect(await page.locator("#latency tr", { hasText: "parse" }).innerText()).toMatch(/parse\s+2\s+50.0 µs\s+20.0 µs/);
  expect(await page.locator("#latency svg").count()).toBe(3);
  expect(await page.locator("img").count()).toBe(0);

  await page.locator(".surface").hover({ position: { x: 300, y: 52 } });
  expect(await page.innerText(".tip")).toMatch(/std::map<K&.*10.0 µs.*n=2.*\$retval=3/s);
  const whole = await shown(page);
  await page.mouse.wheel(0, -500);
  await expect.poll(() => shown(page)).toBeLessThan(0.8 * whole);
});

test("can be used by keyboard alone, in light and dark", async (context) => {
  const page = await report(context, smallStream());
  const whole = await shown(page);
  await page.press(".scroller", "+");
  expect(await shown(page)).toBeCloseTo(whole / 2);
  await page.keyboard.press("n");
  expect(await page.innerText("#timeline [aria-live]")).toMatch(/main 80.0 µs/);

  await page.press(".flame", "ArrowDown");
  await page.keyboard.press("ArrowRight");
  expect(await page.innerText("#flame .status")).toMatch(/^parse: 20.0 µs/);

  const picture = () => page.$eval("canvas", (canvas) => canvas.toDataURL());
  const unfiltered = await picture();
  await page.keyboard.type("/WORKER $retval= n=5");
  expect(await page.locator("#hits tbody tr").allInnerTexts()).toEqual([expect.stringMatching(/n=5 → \$retval=7/)]);
  expect(await picture()).not.toBe(unfiltered);
  await page.press("#hits tbody tr", "Enter");
  expect(await page.innerText("#timeline [aria-live]")).toMatch(/parse 20.0 µs.*n=5/s);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByLabel("Switch between light and dark").press("Enter");
  expect(await background()).not.toBe(light);
});

test("aggregates a million hits, says so, and still finds each", async (context) => {
  const formats = functions(["f", "g"]);
  const batch = batchOf(formats, script(["f", "g"], Array(250).fill("f@90 g@80 /g@80 /f@90").join(" ")));
  function* batches() {
    for (let round = 0; round < 1000; round++)
      yield { ...batch, time: batch.time.map((time) => time + round * 10_000) };
  }
  const page = await report(context, streamOf(formats, batches()));
  expect(await page.innerText("#timeline .status")).toMatch(
    /^500,000 calls and hits in view, of which [\d,]+ are aggregated/,
  );
  await page.getByLabel("Filter the hits").fill("$retval=998");
  expect(await page.innerText("#hits .status")).toBe("1–20 of 1,000 hits");
  await page.click("#hits tbody tr");
  expect(await page.innerText("#timeline .status")).not.toContain("aggregated");
});

test("shows stacks, and each probe's steps with their instructions", async (context) => {
  const page = await report(context, sampler());
  await page.locator("#flame .d3-flame-graph-label", { hasText: "vfs_read" }).waitFor();
  await page.locator("#code .new", { hasText: "jmp" }).waitFor();
  expect(await page.innerText("#code")).toMatch(/jump.*push/s);
});

test("opens with no hits at all", async (context) => {
  const page = await report(context, hitStream([point("idle")], []));
  expect(await page.innerText("#events tbody")).toMatch(/idle.*0/s);
});
