// From a git URL, npm first installs every development tool into a clone, to build it.
import { gitUrl } from "./consumer.ts";
import { testPackage } from "./suite.ts";

await testPackage(gitUrl, { isTarball: false });
