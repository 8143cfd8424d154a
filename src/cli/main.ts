#!/usr/bin/env node
/** The `shaderlm` command. It exits with 0, with 1 after a failure, or with 2 for a mistake in its arguments. */
import { version } from "../../package.json";
import { usageError } from "./arguments.ts";
import { runCache } from "./cache.ts";
import { runChat } from "./chat.ts";
import { runQuantize } from "./quantize.ts";
import { runServe } from "./serve.ts";
import { printable } from "./terminal.ts";
import { runTranscribe } from "./transcribe.ts";

const USAGE = `Usage: shaderlm <command> [options]

  chat <model>        talk to a model in the terminal
  serve <model>...    answer OpenAI's API on this machine
  transcribe <file>   print what is said in a recording
  quantize <model>    write a smaller copy of a checkpoint
  cache               list or delete downloaded models

"shaderlm <command> --help" lists a command's options, and "shaderlm --version" gives the version.`;

const COMMANDS = new Map<string, (args: string[]) => Promise<unknown>>([
  ["chat", runChat],
  ["serve", runServe],
  ["transcribe", runTranscribe],
  ["quantize", runQuantize],
  ["cache", runCache],
]);

// EPIPE is no failure: a reader such as `head` has closed the pipe.
process.stdout.on("error", (error) => process.exit(error.code === "EPIPE" ? 0 : 1));

const [name = "", ...args] = process.argv.slice(2);
const command = COMMANDS.get(name);
try {
  if (command) await command(args);
  else if (["--help", "-h", "help"].includes(name)) console.log(USAGE);
  else if (name === "--version") console.log(version);
  else throw usageError(`${name ? `There is no command "${name}".` : "Name a command."}\n\n${USAGE}`);
} catch (error) {
  const { code, message } = error as NodeJS.ErrnoException;
  const isUsage = code === "invalid-option" || String(code).startsWith("ERR_PARSE_ARGS");
  console.error(`shaderlm: ${printable(message)}`);
  if (isUsage && command) console.error(`See "shaderlm ${name} --help".`);
  process.exitCode = isUsage ? 2 : 1;
}
