import type { ListedFormula } from "../api/calls";
import type { SeriesName } from "../charts/history";
import { isSame } from "../charts/traces";

export interface Input {
  name: string;
  series: SeriesName;
}

/** With no unit of its own, it has that of its inputs. */
type Example = [title: string, expression: string, unit?: string];

const LETTERS = "a b c d f g h i j k l m n o p q r s t u v w x y z".split(" "); // e is a number

export function inputsOf(formula: ListedFormula): Input[] {
  return Object.entries(formula.inputs).map(([name, { sensorId, metric }]) => ({
    name,
    series: { sensorId, metric: metric ?? "value" },
  }));
}

/** Those that are still chosen keep their names, and a new one gets the first free letter. */
export function withChosen(inputs: Input[], chosen: SeriesName[]): Input[] {
  const kept = inputs.filter((input) => chosen.some((series) => isSame(series, input.series)));
  for (const series of chosen) {
    if (kept.some((input) => isSame(series, input.series))) continue;
    const name = LETTERS.find((letter) => kept.every((input) => input.name !== letter)) ?? "";
    kept.push({ name, series });
  }
  return kept;
}

export function total(inputs: Input[]): string {
  return inputs.map(({ name }) => name).join(" + ");
}

/** Expressions to start from, of those that suit these inputs. */
export function examplesFor(inputs: Input[]): Example[] {
  const [first, second] = inputs;
  if (!first || !second) return [];
  const examples: Example[] = [
    ["Total", total(inputs)],
    ["Average", `(${total(inputs)}) / ${inputs.length}`],
  ];
  if (inputs.length > 2) return examples;
  const [a, b] = [first.name, second.name];
  examples.push(["Difference", `${a} - ${b}`], ["Percentage", `100 * ${a} / ${b} if ${b} else 0`, "%"]);
  const [t, rh] = [/temp/i, /hum/i].map(
    (word) => inputs.find(({ series }) => word.test(series.metric))?.name,
  );
  if (t && rh) {
    // Magnus's formula
    const gamma = `(log(${rh} / 100) + 17.62 * ${t} / (243.12 + ${t}))`;
    examples.push(["Dew point from °C", `round(243.12 * ${gamma} / (17.62 - ${gamma}), 1)`, "°C"]);
  }
  return examples;
}
