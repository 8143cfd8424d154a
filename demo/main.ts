/** The demo has two screens, and holds an engine only while the second one shows. */

import { startChat } from "./chat.ts";
import { find } from "./dom.ts";
import { startSetup } from "./setup.ts";

function show(screen: "setup" | "chat"): void {
  find("#setup", HTMLElement).hidden = screen !== "setup";
  find("#chat", HTMLElement).hidden = screen !== "chat";
  find("#chat-actions", HTMLElement).hidden = screen !== "chat";
}

startSetup((engine, name) => {
  show("chat");
  const stopReply = startChat(engine, name);
  find("#change-model", HTMLButtonElement).onclick = async () => {
    stopReply();
    // The next model may need the memory that this one holds.
    await engine.dispose();
    show("setup");
    find("#load", HTMLButtonElement).focus();
  };
});
