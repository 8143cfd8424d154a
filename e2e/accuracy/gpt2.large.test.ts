import { describePublishedModel, GPT2 } from "./testing/published.ts";

describePublishedModel(GPT2, ["auto", "portable"]);
