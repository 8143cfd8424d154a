/** `hostEngine` in a browser. All the ports of a thread share its models. */
import { channelOf } from "../worker/channel.ts";
import { hostOnChannel } from "../worker/port-host.ts";
import { shareBackends } from "../worker/sharing.ts";
import { loadInBrowser } from "./load.ts";

const open = shareBackends(loadInBrowser);

export function hostInBrowser(port: unknown): void {
  hostOnChannel(channelOf(port), open);
}
