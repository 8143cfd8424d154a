import { describePublishedModel, SMOLLM2 } from "./accuracy/published.ts";

describePublishedModel(SMOLLM2, ["auto"], 24);
