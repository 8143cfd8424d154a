import { describePublishedModel, SMOLLM2 } from "./testing/published.ts";

describePublishedModel(SMOLLM2, ["auto", "portable"]);
