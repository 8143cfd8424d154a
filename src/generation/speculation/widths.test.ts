/** The host's choice of rows, from replayed lookups and measured times. */
import { expect, test } from "vitest";
import { ROW_COUNTS } from "../capacity.ts";
import { Forecast } from "./forecast.ts";
import { Lookup } from "./lookup.ts";
import { StepTimes } from "./step-times.ts";
import { chooseWidths } from "./widths.ts";

const range = (first, length) => Array.from({ length }, (_, index) => first + index);
const PROMPT = range(0, 300);

function forecastAfter(reply, prediction = []) {
  const forecast = new Forecast(new Lookup(PROMPT, prediction));
  forecast.follow([...PROMPT, ...reply]);
  return forecast;
}

const PROSE = forecastAfter(range(1000, 100));
const COPY = forecastAfter(range(20, 100));
/** Copies four tokens at a time. */
const QUOTES = forecastAfter(range(0, 100).map((at) => at + 5 * Math.floor(at / 4)));

const widthsFor = (forecasts, { times = new StepTimes(), ...more } = {}) =>
  chooseWidths({
    forecasts,
    rowCounts: ROW_COUNTS,
    isDrafting: false,
    stepTime: (rows) => times.of(rows),
    ...more,
  }).widths;

function timesOf(stepMs) {
  const times = new StepTimes();
  for (const [index, ms] of stepMs.entries())
    for (let burst = 0; burst < 10; burst++) times.record(ROW_COUNTS[index], { steps: 5, ms: 5 * ms });
  return times;
}

test("a reply gets as many rows as its drafts would fill", () => {
  expect([PROSE, QUOTES, COPY].flatMap((forecast) => widthsFor([forecast]))).toEqual([1, 4, 8]);
  expect(widthsFor([COPY], { rowCounts: [1, 2] })).toEqual([2]);
});

test("a forecast that has fallen behind catches up", () => {
  const forecast = forecastAfter([...range(1000, 500), ...range(20, 100)]);
  expect(forecast.lookup.text[forecast.lookup.source]).toBe(120);
  expect(widthsFor([forecast])).toEqual([8]);
});

test("a right prediction keeps all the rows at every token", () => {
  const prediction = range(500, 40);
  for (const length of prediction.keys())
    expect(widthsFor([forecastAfter(prediction.slice(0, length), prediction)])).toEqual([8]);
});

test("a prediction is trusted until it misses", () => {
  expect(widthsFor([forecastAfter([], range(500, 100))])).toEqual([8]);
  expect(widthsFor([forecastAfter(range(1000, 40), range(500, 100))], { isDrafting: true })).toEqual([1]);
});

test("in company, the spare rows go to those that gain from them", () => {
  expect(widthsFor([PROSE, COPY, undefined])).toEqual([1, 6, 1]);
  expect(widthsFor([PROSE, PROSE, PROSE])).toEqual([1, 1, 1]);
  expect(widthsFor(Array(8).fill(COPY))).toEqual(Array(8).fill(1));
});

test("where rows are dear, as with experts, only drafts that nearly always hit are checked", () => {
  const times = timesOf([1, 1.9, 3.7, 5]);
  expect([QUOTES, COPY].flatMap((forecast) => widthsFor([forecast], { times }))).toEqual([1, 8]);
});

test("a program that was measured at a bad moment is tried again", () => {
  const times = timesOf([1, 30, 30, 30]);
  expect(widthsFor([COPY], { times })).toEqual([1]);
  for (let burst = 0; burst < 600; burst++) times.record(1, { steps: 5, ms: 5 });
  expect(widthsFor([COPY], { times })).toEqual([8]);
});

test("so is plain decode, even where rows are dear", () => {
  const times = timesOf([10, 1.9, 3.7, 5]);
  const widths = () => widthsFor([QUOTES], { times, isDrafting: true, rowCounts: [1, 8] });
  expect(widths()[0]).toBeGreaterThan(1);
  for (let burst = 0; burst < 600; burst++) times.record(8, { steps: 5, ms: 25 });
  expect(widths()).toEqual([1]);
});

test("plain decode is tried even if only drafts have been timed", () => {
  const times = new StepTimes();
  for (let burst = 0; burst < 600; burst++) times.record(8, { steps: 5, ms: 25 });
  expect(widthsFor([QUOTES], { times, isDrafting: true, rowCounts: [1, 8] })).toEqual([1]);
});

test("one stall of the page does not make a program look slow", () => {
  const times = timesOf([1]);
  times.record(1, { steps: 5, ms: 500 });
  expect(times.of(1)).toBeLessThan(1.5);
});

test("the lookup keeps its place in a prediction that repeats itself, and across a swapped token", () => {
  const line = range(500, 12);
  const prediction = [...line, 600, ...line, 601, ...line, 602];
  const lookup = new Lookup(PROMPT, prediction);
  for (const token of prediction) {
    expect(lookup.text[lookup.source]).toBe(token);
    lookup.add([token === 600 ? 700 : token]);
  }
});
