/** A request's field that is null or undefined counts as absent, under `exactOptionalPropertyTypes` too. */
export type Maybe<Value> = Value | null | undefined;
