/** Starts the page. Nothing here downloads a model: that takes a click. */

import { render } from "preact";
import { App } from "./app.tsx";
import { removeDraftsOfDeletedChats } from "./chats/drafts.ts";
import { startLibrary } from "./chats/library.ts";
import { followAddress } from "./chats/navigation.ts";
import { checkGpu } from "./loading/gpu.ts";
import { startSession } from "./loading/session.ts";
import { startOffline } from "./offline/registration.ts";
import { startCleanup } from "./pictures/cleanup.ts";
import { applyTheme } from "./settings/theme.ts";
import { ignoreSecondClicks } from "./ui/input.ts";

applyTheme();
startOffline();
// The first paint waits for these, so that a reload does not flash the wrong screen.
await Promise.all([startLibrary(), checkGpu()]);
removeDraftsOfDeletedChats();
startCleanup();
followAddress();
ignoreSecondClicks();
render(<App />, document.body);
await startSession();
