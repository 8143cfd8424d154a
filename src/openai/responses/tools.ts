/** Turns the `tools` and `tool_choice` of a Responses request into a chat's. */
import { ShaderLMError } from "../../error.ts";
import { aBoolean, anArray, anObject, aString, Fields, oneOf, rule } from "../../fields.ts";
import type { RequestBudget } from "../budget.ts";
import type { ChatCompletionRequest, Tool } from "../completion-types.ts";
import type { FieldNames } from "./field-names.ts";
import type { FunctionTool, NamedFunction, ResponseSettings, ToolChoice } from "./types.ts";

const CODE = "invalid-request";
const aMode = oneOf("auto", "none", "required");
const aToolChoice = rule<unknown>(
  `${aMode.expected}, or an object`,
  (value) => aMode.accepts(value) || anObject.accepts(value),
);

interface ToolFields {
  settings: Pick<ResponseSettings, "tools" | "tool_choice">;
  chat: Pick<ChatCompletionRequest, "tools" | "tool_choice">;
}

export function readTools(request: Fields, budget: RequestBudget, names: FieldNames): ToolFields {
  const tools = budget
    .take(request.optional("tools", anArray) ?? [], "tools")
    .map((tool, index) => readTool(tool, `tools[${index}]`, budget));
  const choice = readToolChoice(request, new Set(tools.map(({ name }) => name)));
  const isSubset = typeof choice === "object" && choice.type === "allowed_tools";
  const allowed = new Set((isSubset ? choice.tools : tools).map(({ name }) => name));

  const offered: Tool[] = [];
  for (const [index, tool] of tools.entries()) {
    if (allowed.has(tool.name)) names.add(`tools[${offered.push(chatTool(tool)) - 1}]`, `tools[${index}]`);
  }
  return {
    settings: { tools, tool_choice: choice },
    chat: { tools: offered, tool_choice: chatToolChoice(choice) },
  };
}

function readTool(tool: unknown, path: string, budget: RequestBudget): FunctionTool {
  const fields = new Fields(tool, path, CODE);
  if (fields.text("type") !== "function")
    throw fields.unsupported(
      "type",
      `only "function" tools are supported. Offer it as a function that you run`,
      CODE,
    );
  if (fields.has("function")) {
    const remedy = `Put its "name", "description" and "parameters" in the tool itself.`;
    throw new ShaderLMError(CODE, `"function" in ${path} is the form of chat completions. ${remedy}`);
  }
  const read: FunctionTool = {
    type: "function",
    name: fields.text("name"),
    description: fields.optional("description", aString) ?? null,
    parameters: fields.optional("parameters", anObject) ?? null,
    // OpenAI's default is strict where the schema allows it. Not being strict is what never fails a request.
    strict: fields.optional("strict", aBoolean) ?? false,
  };
  // It describes the result to programs that call the tool, which a model here never writes.
  fields.skip("output_schema");
  fields.refuseTheRest({ defer_loading: false, async: false, allowed_callers: ["direct"] });
  return budget.copySetup(read, path);
}

/** Templates print a tool as it is, so it gets no key that says nothing. */
function chatTool({ name, description, parameters, strict }: FunctionTool): Tool {
  return {
    type: "function",
    function: {
      name,
      ...(description !== null && { description }),
      ...(parameters && { parameters }),
      ...(strict && { strict }),
    },
  };
}

function readToolChoice(request: Fields, toolNames: Set<string>): ToolChoice {
  const given = request.optional("tool_choice", aToolChoice) ?? "auto";
  if (aMode.accepts(given)) return given;
  const aToolName = rule<string>(`the name of one of the "tools"`, (value) => toolNames.has(value as string));
  const readNamed = (fields: Fields): NamedFunction => {
    const named = {
      type: fields.required("type", oneOf("function")),
      name: fields.required("name", aToolName),
    };
    fields.refuseTheRest();
    return named;
  };

  const fields = request.section("tool_choice");
  const type = fields.required("type", oneOf("function", "allowed_tools"));
  if (type === "function") return readNamed(fields);
  const mode = fields.optional("mode", oneOf("auto", "required")) ?? "auto";
  const tools = fields
    .required("tools", anArray)
    .map((tool, index) => readNamed(new Fields(tool, `tool_choice.tools[${index}]`, CODE)));
  fields.refuseTheRest();
  return { type, mode, tools };
}

function chatToolChoice(choice: ToolChoice): ChatCompletionRequest["tool_choice"] {
  if (typeof choice === "string") return choice;
  return choice.type === "allowed_tools"
    ? choice.mode
    : { type: "function", function: { name: choice.name } };
}
