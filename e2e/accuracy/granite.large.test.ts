import { describePublishedModel, GRANITE } from "./published.ts";

describePublishedModel(GRANITE, ["auto", "portable"]);
