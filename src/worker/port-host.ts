/** The host's side of a port: a link for each engine that the other end asks for. */
import type { OpenBackend } from "../protocol/backend.ts";
import { type Channel, VERSION } from "./channel.ts";
import { hostBackend } from "./host.ts";
import { Link } from "./link.ts";
import type { Numbered, Posted, WorkerRequest } from "./messages.ts";

const UNREADABLE = "a message could not be read";

/** A second host on a port would answer each request again. */
const hostedPorts = new WeakSet<Channel["port"]>();

/** Runs until the port closes. */
export function hostOnChannel(channel: Channel, open: OpenBackend): void {
  if (hostedPorts.has(channel.port)) return;
  hostedPorts.add(channel.port);
  const links = new Map<string, Link>();

  function accept(id: string): void {
    const post = (reply: Posted) =>
      link.send(reply).catch((error) => {
        const message = `The port cannot carry the reply: ${error.message}.`;
        link.send({ id: reply.id, kind: "error", code: "invalid-request", message }).catch(() => {});
      });
    const receive = hostBackend(open, post);
    const link = new Link(channel, {
      id,
      role: "host",
      onMessage: (request) => receive(request as Numbered<WorkerRequest>).catch(() => link.close(UNREADABLE)),
      onClose() {
        links.delete(id);
        // The client is gone, so dispose in its place, under an id that none of its requests has.
        receive({ id: -1, kind: "dispose" });
      },
    });
    links.set(id, link);
  }

  function closeAll(reason: string): void {
    for (const link of links.values()) link.close(reason);
  }

  const stopListening = channel.listen({
    onEnvelope(envelope, version) {
      if (envelope.kind === "ready") return;
      if (envelope.kind === "hello" && !links.has(envelope.link)) {
        const reason = `it has shaderlm ${VERSION}, and this end has ${version}`;
        if (version === VERSION) accept(envelope.link);
        else channel.post({ link: envelope.link, kind: "close", reason });
      }
      links.get(envelope.link)?.receive(envelope);
    },
    onLoss: () => closeAll(UNREADABLE),
    onClose() {
      stopListening();
      closeAll("its port is disconnected");
    },
  });
  try {
    channel.post({ kind: "ready" });
  } catch {
    // An extension's popup may close as soon as it has connected.
    stopListening();
  }
}
