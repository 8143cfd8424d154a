import { tarball } from "./consumer.ts";
import { testPackage } from "./suite.ts";

await testPackage(tarball, { isTarball: true });
