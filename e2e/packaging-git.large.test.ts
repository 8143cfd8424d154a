// From a git URL, npm first installs every development tool into a clone, to build it.
import { gitUrl } from "./packaging/consumer.ts";
import { testPackage } from "./packaging/suite.ts";

await testPackage(gitUrl, { withWebpack: true });
