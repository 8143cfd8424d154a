import { describePublishedModel, GRANITE } from "./accuracy/published.ts";

describePublishedModel(GRANITE, ["auto", "portable"]);
