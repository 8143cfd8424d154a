/** `npm run bench:kernels`: times the kernels' own test cases that have published shapes, on Dawn. */
import { loadCase } from "../kernels/testing/case.ts";
import { TABLES } from "../kernels/testing/tables.ts";
import { readOptions } from "./options.ts";
import { formatProfile, openTimedDevice, warmProfile } from "./profile-report.ts";

const options = readOptions(process.argv.slice(2));
for (const [folder, cases] of Object.entries(TABLES)) {
  for (const testCase of cases.filter(({ benchmarkOnly }) => benchmarkOnly)) {
    const device = await openTimedDevice(options);
    const { executor, dispatches, feed } = await loadCase(device, testCase);
    const step = testCase.steps.at(-1);
    feed(step);
    console.log(formatProfile(`${folder}, ${testCase.name}`, await warmProfile(executor, dispatches, step)));
    device.destroy();
  }
}
