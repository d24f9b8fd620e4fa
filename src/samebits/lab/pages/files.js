// What a visitor drops or chooses. A source has a `name`, `open` to give its archive, and its
// `file` if it is one.

import { sha256Hex, toBinary, view } from "../../runners/browser/bytes.js";
import { checkCount, openFolder, readBytes } from "../evidence/archive.js";
import { savedText } from "../evidence/documents.js";
import { openZip } from "../evidence/zip.js";

export const fileSource = (file) => ({ name: file.name, open: () => openZip(file), file });

/** A receipt is a JSON object. One that was put in a zip's place must not pass for a bundle. */
export async function isClaim({ file }) {
  if (!file || /\.zip$/i.test(file.name) || (await isZip(file))) return false;
  const text = await savedText(file.slice(0, 256));
  return /\.json$/i.test(file.name) || text.trimStart().startsWith("{");
}

export const isZip = async (file) => (await file.slice(0, 2).text()) === "PK";

/** A bundle that is damaged, or was zipped with its folder, still has some of these names. */
export const holdsNoBundle = ({ members }) =>
  ![...members.keys()].some((name) => /(^|\/)(envelope\.json|pins\.json)$|^plans\//.test(name));

/** From the files that a folder input lists. */
export function folderSource(files) {
  const [name] = files[0].webkitRelativePath.split("/");
  const paths = new Map(
    files.map((file) => [file.webkitRelativePath.slice(name.length + 1), file]),
  );
  return { name: `${name}/`, open: async () => openFolder(paths) };
}

/** Null for several files: a key that came along with a bundle must not be trusted. */
export function droppedSource({ items, files }) {
  if (files.length > 1) return null;
  const item = [...items].find(({ kind }) => kind === "file");
  const entry = item.webkitGetAsEntry();
  if (!entry?.isDirectory) return fileSource(files[0]);
  // Chromium cannot list an entry for a page that was opened from a file. Only it has handles.
  const folder = item.getAsFileSystemHandle?.() ?? asHandle(entry);
  return {
    name: `${entry.name}/`,
    open: async () => openFolder(await listFolder(await folder, "", new Map())),
  };
}

const asHandle = (entry) => ({
  name: entry.name,
  kind: entry.isDirectory ? "directory" : "file",
  getFile: () => new Promise((...ends) => entry.file(...ends)),
  async *values() {
    const reader = entry.createReader();
    for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
      yield* batch.map(asHandle);
    }
  },
});

async function listFolder(folder, prefix, found) {
  for await (const child of folder.values()) {
    if (child.kind === "directory") await listFolder(child, `${prefix}${child.name}/`, found);
    else checkCount(found.set(prefix + child.name, await child.getFile()).size);
  }
  return found;
}

/** The data in the files by its hash: each file's bytes, or what follows a .npy file's header. */
export async function readInputs(files) {
  const inputs = new Map();
  for (const file of files) {
    let data = await readBytes(file);
    if (
      /\.npy$/i.test(file.name) &&
      data.length > 12 &&
      toBinary(data.subarray(0, 6)) === "\x93NUMPY"
    ) {
      data = data.subarray(
        data[6] === 1 ? 10 + view(data).getUint16(8, true) : 12 + view(data).getUint32(8, true),
      );
    }
    inputs.set(await sha256Hex(data), data);
  }
  return inputs;
}
