import { describePublishedModel, GPT2 } from "./accuracy/published.ts";

describePublishedModel(GPT2, ["auto", "portable"]);
