import { describePublishedModel, SMOLLM2 } from "./published.ts";

describePublishedModel(SMOLLM2, ["auto"], 24);
