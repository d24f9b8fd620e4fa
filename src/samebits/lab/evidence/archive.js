// The members of a stranger's bundle, within limits. zip.js lists a zip's, and this a folder's.

import { sha256Hex, sum } from "../../runners/browser/bytes.js";
import { Rejected } from "./causes.js";
import { SETUP } from "./setup.js";
import { mebibytes } from "./words.js";

export const FOLDERS = ["blobs/", "plans/", "wgsl/"];

export class Archive {
  /** Each member has a `name`, the `size` that it claims, and `open` to give its bytes. */
  constructor(members) {
    this.members = new Map(members.map((member) => [member.name, member]));
  }

  async read(name, sha256 = null) {
    const { size, open } = this.members.get(name);
    const bytes = await open().catch((error) => {
      throw new Rejected("changed-member", `the member ${name} is damaged: ${error.message}`);
    });
    if (bytes.length !== size) {
      throw new Rejected("changed-member", `the member ${name} is not of its stated size`);
    }
    if (sha256 && sha256 !== (await sha256Hex(bytes))) throw changed(name);
    return bytes;
  }
}

export const changed = (name) =>
  new Rejected("changed-member", `the member ${name} was changed after it was signed`);

export const readBytes = async (blob) => new Uint8Array(await blob.arrayBuffer());

/** `files` maps each path within the folder to its `File`. */
export function openFolder(files) {
  if (files.has("evidence.zip") && !files.has("envelope.json")) {
    throw new Rejected("unreadable", "this is a run's folder; give the evidence.zip in it");
  }
  const members = Array.from(files, ([name, file]) => ({
    name,
    size: file.size,
    open: () => readBytes(file),
  }));
  checkLimits(members);
  return new Archive(members);
}

export function checkLimits(members) {
  const size = (listed) => sum(listed.map((member) => member.size));
  checkCount(members.length);
  checkSize(size(members), SETUP.largestBundle, "the bundle");
  const text = members.filter(({ name }) => !name.startsWith("blobs/"));
  checkSize(size(text), SETUP.largestText, "the bundle, without its blobs,");
}

export function checkCount(count) {
  if (count > SETUP.mostMembers) {
    throw new Rejected(
      "over-limit",
      `the bundle is past the limit of ${SETUP.mostMembers} members`,
    );
  }
}

export function checkSize(size, limit, what) {
  if (size > limit)
    throw new Rejected("over-limit", `${what} is past the size limit of ${mebibytes(limit)}`);
}
