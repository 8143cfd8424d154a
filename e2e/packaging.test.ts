import { tarball } from "./packaging/consumer.ts";
import { testPackage } from "./packaging/suite.ts";

await testPackage(tarball, { withWebpack: false });
