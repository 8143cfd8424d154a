/** The page's side of the service worker: registers it, looks for new versions, and learns when one is ready. */

import { signal } from "@preact/signals";
import { linkedHub } from "../loading/choice.ts";
import { cacheName, groupOf, MANIFEST, SERVICE_WORKER, type TabReport, VERSION_META } from "./release.ts";

/** The version that a reload would bring, if it is not the one that this tab runs. */
export const newVersion = signal<string>();

const folder = new URL(".", location.href).href;
const report: TabReport = {};

export function startOffline(): void {
  const version = document.querySelector<HTMLMetaElement>(`meta[name=${VERSION_META}]`)?.content;
  // The dev server's page has no version, and an insecure page has no service workers.
  if (!version || !navigator.serviceWorker) return;
  navigator.locks
    .request(cacheName(folder, version), { mode: "shared" }, () => {
      followServiceWorker(version);
      // Held until the tab ends, which keeps this version's cache.
      return new Promise(() => {});
    })
    // A browser that blocks storage refuses locks too. The page then needs the network.
    .catch(() => {});
}

function followServiceWorker(version: string): void {
  navigator.serviceWorker.onmessage = ({ data }: MessageEvent<string>) => {
    newVersion.value = data === version ? undefined : data;
  };
  navigator.serviceWorker.oncontrollerchange = sendReport;
  // The worker cannot see what a first visit fetched before it took control.
  new PerformanceObserver((entries) => {
    for (const { name } of entries.getEntries()) {
      const group = groupOf(name);
      if (!group || report[group]) continue;
      report[group] = true;
      sendReport();
    }
  }).observe({ type: "resource", buffered: true });

  document.addEventListener("visibilitychange", () => document.hidden || lookForUpdate());
  addEventListener("online", lookForUpdate);
  lookForUpdate();
}

function lookForUpdate(): void {
  sendReport();
  navigator.serviceWorker
    // Registers each time, because a first install that fails leaves no registration.
    .register(folder + SERVICE_WORKER)
    .then((registration) => registration.update())
    // With no network the page goes on as it is, and looks again later.
    .catch(() => {});
}

function sendReport(): void {
  const { controller } = navigator.serviceWorker;
  // A first visit may be controlled by the worker of a site in a folder above this one.
  if (controller?.scriptURL !== folder + SERVICE_WORKER) return;
  controller.postMessage(report);
  if (linkedHub) linkManifestFor(linkedHub);
}

/** Only the service worker can answer this address with a manifest that starts at the mirror. */
function linkManifestFor(hub: string): void {
  const link = document.querySelector("link[rel=manifest]");
  link?.setAttribute("href", `${MANIFEST}?${new URLSearchParams({ hub })}`);
}
