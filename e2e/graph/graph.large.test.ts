/** The operations of `shaderlm/graph` that a software GPU is slow to compile. */
import { test } from "vitest";
import { expectAsInPyTorch } from "./operations.ts";

test.each(["linear", "attention"])("%s: as in PyTorch", (name) => expectAsInPyTorch(name));
