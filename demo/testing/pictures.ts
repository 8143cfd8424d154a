/** Gives pictures to the page as a visitor does, and reads them back with none of the page's code. */

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { eventually, pickFiles } from "./site.ts";

export const SEEING = { capabilities: ["chat", "completions", "images"] };

/** A file as Playwright takes it. */
export const fileOf = (name, bytes, mimeType = "") => ({ name, mimeType, buffer: Buffer.from(bytes) });

export const idOf = ({ buffer }) => createHash("sha256").update(buffer).digest("hex");

const photo = (name, mimeType) =>
  fileOf(name, readFileSync(join(import.meta.dirname, "../../e2e/images/photos", name)), mimeType);

export const ROCKET = photo("rocket.jpg", "image/jpeg");
export const CAT = photo("chelsea.png", "image/png");
export const CAMERA = photo("camera.png", "image/png");

export const dataUrlOf = ({ mimeType, buffer }) => `data:${mimeType};base64,${buffer.toString("base64")}`;
export const attachmentOf = (file) => ({ id: idOf(file), name: file.name, mediaType: file.mimeType });
export const exportOf = (chats, pictures) => ({ format: "shaderlm-chats", chats, pictures });
export const importText = (page, text) => pickFiles(page, "Import", fileOf("file.json", text));

/** A record of format 2, whose one question is its title. */
export function chatWith(title, attachments) {
  const answer = { text: "Hello.", reasoning: "", model: "sample", ending: "complete" };
  const messages = [
    { role: "user", id: "a", text: title, attachments },
    { role: "assistant", id: "b", parentId: "a", ...answer },
  ];
  return { version: 2, id: crypto.randomUUID(), title, updatedAt: Date.now(), currentId: "b", messages };
}

/** A PNG that the browser draws. */
export async function drawn(page, name, [width, height]) {
  const dataUrl = await page.evaluate(
    (size) => Object.assign(document.createElement("canvas"), size).toDataURL(),
    { width, height },
  );
  return fileOf(name, Buffer.from(dataUrl.split(",")[1], "base64"), "image/png");
}

/** Picks files for the message box, and waits until they show. */
export async function attach(page, ...files) {
  await pickFiles(page, "Attach pictures", files);
  await page.locator(".dock").getByAltText(files.at(-1).name).waitFor();
  await page.getByRole("img", { name: "Attaching" }).waitFor({ state: "detached" });
}

/** Sends "paste", "dragover" or "drop" to an element. Returns whether the page took it from the browser. */
export function transfer(locator, type, files, texts = {}) {
  const plain = files.map(({ buffer, ...file }) => ({ ...file, base64: buffer.toString("base64") }));
  return locator.evaluate(
    (element, [type, files, texts]) => {
      const data = new DataTransfer();
      for (const { name, mimeType, base64 } of files)
        data.items.add(new File([Uint8Array.fromBase64(base64)], name, { type: mimeType }));
      for (const [format, text] of Object.entries(texts)) data.setData(format, text);
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      return !element.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, init));
    },
    [type, plain, texts],
  );
}

/** Waits until the pictures inside a selector are those of these files, and have been decoded. */
export const expectPictures = (page, selector, files) =>
  eventually(async () => {
    const images = page.locator(`${selector} .thumbnail img`);
    const names = await images.evaluateAll((all) => all.map((image) => image.naturalWidth > 0 && image.alt));
    expect(names).toEqual(files.map(({ name }) => name));
  });

/** The contents of the last request's messages. A picture stands as the SHA-256 of its Blob. */
export function lastContents(page) {
  return page.evaluate(() => {
    const hashOf = async (blob) =>
      new Uint8Array(await crypto.subtle.digest("SHA-256", await blob.arrayBuffer())).toHex();
    const partsOf = (parts) => Promise.all(parts.map((part) => part.text ?? hashOf(part.image_url.url)));
    const { messages } = window.calls.requests.at(-1);
    return Promise.all(messages.map(({ content }) => (Array.isArray(content) ? partsOf(content) : content)));
  });
}

export const expectStoredPictures = (page, files) =>
  eventually(async () => expect(await storedIds(page)).toEqual(files.map(idOf).sort()));

function storedIds(page) {
  return page.evaluate(
    () =>
      new Promise((resolve, reject) => {
        const opening = indexedDB.open("shaderlm-pictures", 1);
        opening.onupgradeneeded = () => opening.result.createObjectStore("pictures");
        opening.onerror = () => reject(opening.error);
        opening.onsuccess = () => {
          const reading = opening.result.transaction("pictures").objectStore("pictures").getAllKeys();
          reading.onsuccess = () => resolve(reading.result);
          opening.result.close();
        };
      }),
  );
}
