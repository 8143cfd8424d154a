import { describePublishedModel, GPT2 } from "./published.ts";

describePublishedModel(GPT2, ["auto", "portable"]);
