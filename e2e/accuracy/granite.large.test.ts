import { describePublishedModel, GRANITE } from "./testing/published.ts";

describePublishedModel(GRANITE, ["auto", "portable"]);
