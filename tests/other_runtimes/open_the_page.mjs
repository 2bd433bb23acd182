// Uses the web example in headless Chromium: it chooses a file that is no picture, then a picture, then the camera.
// Standard input is JSON: the browser, the page's address, the picture, and where to put a screenshot.
// Standard output is what the page said and found at each step.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { chromium } = createRequire(import.meta.url)("playwright-core"); // unlike import, require follows NODE_PATH
const { executablePath, address, picture, cameraFile, screenshot } = JSON.parse(readFileSync(0, "utf8"));
const browser = await chromium.launch({
  executablePath,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
    `--use-file-for-fake-video-capture=${cameraFile}`,
  ],
});

try {
  const page = await browser.newPage({ viewport: { width: 960, height: 760 } });
  page.setDefaultTimeout(120_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(address);
  await page.getByText(/^(Ready|Error)/).waitFor();
  await page.evaluate(() => {
    window.tracked = [];
    const keep = ({ detail }) => tracked.push(detail.map(({ pixels, ids }) => ({ pixels: [...pixels], id: ids[0] })));
    document.getElementById("view").addEventListener("tracked", keep);
  });
  const framesUpTo = async (count) => {
    await page.waitForFunction((count) => tracked.length >= count, count);
    return page.evaluate(() => tracked);
  };

  await page.setInputFiles("#picture", { name: "notes.jpg", mimeType: "image/jpeg", buffer: Buffer.from("notes") });
  const refusal = await page.getByText(/^Error/).textContent();

  await page.setInputFiles("#picture", picture);
  const [inPicture] = await framesUpTo(1);
  const status = await page.textContent("#status");
  await page.screenshot({ path: screenshot });

  await page.click("#camera");
  const onCamera = (await framesUpTo(4)).slice(1, 4);
  await page.getByText("Stop the camera").click();
  await page.getByText("Start the camera").waitFor();
  process.stdout.write(JSON.stringify({ errors, refusal, status, inPicture, onCamera }));
} finally {
  await browser.close();
}
