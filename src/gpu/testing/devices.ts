import { describe, onTestFinished, test, vi } from "vitest";
import * as capabilities from "../capabilities.ts";
import { dawnGpu } from "../dawn.ts";
import { openDevice } from "../device.ts";

export const testGpu = dawnGpu;

const probe = await openDevice(await testGpu());
const best = probe.capabilities;
probe.destroy();

/** For each tier: whether this machine has it, and the kernels or the capabilities that select it. */
const tiers = {
  portable: { available: true, tuning: { kernels: "portable" } },
  subgroups: {
    available: best.subgroups,
    tuning: { capabilities: { int8Dot: false, matrix: undefined } },
  },
  int8: { available: best.int8Dot, tuning: { capabilities: { matrix: undefined } } },
  "subgroup-matrix": { available: best.matrix, tuning: { capabilities: {} } },
};

const TIERS = Object.keys(tiers);

export const hasTier = (name) => Boolean(tiers[name].available);

/**
 * One suite for each tier in `names`. A tier that the machine lacks is skipped, or fails if
 * SHADERLM_REQUIRE_TIERS is set. The int8 tier differs from "subgroups" only with quantised weights.
 */
export function describeTiers(suite, names = TIERS) {
  for (const name of names) {
    const { available, tuning } = tiers[name];
    if (!available && process.env.SHADERLM_REQUIRE_TIERS) {
      test(`${name} tier`, () => {
        throw new Error(`This machine lacks the ${name} tier.`);
      });
    } else {
      describe.skipIf(!available)(`${name} tier`, () => suite(name, tuning));
    }
  }
}

/** A device for the running test alone, with the capabilities that a tier's `tuning` leaves it. */
export async function openTestDevice(tuning = tiers.portable.tuning) {
  const device = await openDevice(await testGpu(), tuning);
  onTestFinished(() => device.destroy());
  return { device, capabilities: { ...device.capabilities, ...tuning.capabilities } };
}

/** Every device that the running test opens with `kernels: "auto"` reports these capabilities in place of its own. */
export function overrideCapabilities(changes) {
  const { bestCapabilities } = capabilities;
  const spy = vi
    .spyOn(capabilities, "bestCapabilities")
    .mockImplementation(async (...given) => ({ ...(await bestCapabilities(...given)), ...changes }));
  onTestFinished(() => spy.mockRestore());
}
