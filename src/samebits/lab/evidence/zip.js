// Lists a zip's members (PKWARE's APPNOTE, section 4.3), and leaves no byte unaccounted for.

import { inflate, toBinary, view } from "../../runners/browser/bytes.js";
import { Archive, FOLDERS, checkCount, checkLimits, checkSize, readBytes } from "./archive.js";
import { Rejected } from "./causes.js";
import { SETUP } from "./setup.js";

// The sizes of the fixed parts of records.
const END_RECORD = 22;
const DIRECTORY_HEADER = 46;
const LOCAL_HEADER = 30;
const DATA_DESCRIPTOR = 24;
const ZIP64_LOCATOR = 20;
// The most that a directory's entry takes on average.
const DIRECTORY_ENTRY = 256;

const EMPTY_STREAM = 2;
const STORED = 0;
const DEFLATED = 8;
const ENCRYPTED = 0x01;
const HAS_DESCRIPTOR = 0x08;
const PATCHED_OR_ENCRYPTED = 0x61;
const NEWEST_VERSION = 63;
const ZIP64_FIELD = 0x0001;
const FILE_TYPE = 0o170000;
const LINK = 0o120000;

export async function openZip(file) {
  const { offset, length } = await findDirectory(file);
  const bytes = await readBytes(file);
  const entries = listEntries(bytes.subarray(offset, offset + length));
  checkLimits(entries);
  for (const [name, same] of Map.groupBy(entries, (entry) => entry.name)) {
    if (same.length > 1) throw new Rejected("duplicate-member", `the member ${name} is duplicated`);
  }
  for (const { name, method, flags, mode } of entries) {
    const plain = !(flags & ENCRYPTED) && (mode & FILE_TYPE) !== LINK && !name.includes("\0");
    if (!plain || (method !== STORED && method !== DEFLATED)) {
      throw new Rejected("malformed", `the member ${name} is not a plain file, stored or deflated`);
    }
  }
  checkNoHiddenBytes(bytes, entries, offset);
  const members = entries.filter(
    ({ name, size, packed }) => size || packed > EMPTY_STREAM || !FOLDERS.includes(name),
  );
  return new Archive(members.map((entry) => ({ ...entry, open: () => unpack(bytes, entry) })));
}

/** Holds the zip's last record to the limits, before the rest of the file is read. */
async function findDirectory(file) {
  checkSize(file.size, SETUP.largestBundle + SETUP.largestText, "the zip");
  const start = Math.max(0, file.size - END_RECORD - 0xffff);
  const tail = await readBytes(file.slice(start));
  const text = toBinary(tail);
  const at = text.lastIndexOf("PK\x05\x06");
  if (at < 0 || at + END_RECORD > tail.length) {
    throw new Rejected("unreadable", "not a zip, or a truncated one; fetch it again");
  }
  const { u16, u32 } = fields(tail, at);
  const [count, length, offset, comment] = [u16(10), u32(12), u32(16), u16(20)];
  checkCount(Math.max(count, Math.floor(length / DIRECTORY_ENTRY)));
  const zip64 = text.startsWith("PK\x06\x07", at - ZIP64_LOCATOR);
  if (zip64 || offset + length !== start + at || at + END_RECORD + comment !== tail.length) {
    throw new Rejected("malformed", "the zip has bytes before its start or around its last record");
  }
  return { offset, length };
}

function fields(bytes, start) {
  const data = view(bytes);
  return {
    u16: (at) => data.getUint16(start + at, true),
    u32: (at) => data.getUint32(start + at, true),
    u64: (at) => Number(data.getBigUint64(start + at, true)),
    slice: (at, length) => bytes.subarray(start + at, start + at + length),
  };
}

const damaged = (why) => new Rejected("unreadable", `the zip is damaged: ${why}`);
const decodeName = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

function listEntries(directory) {
  const entries = [];
  for (let at = 0; at < directory.length;) {
    const { u16, u32, slice } = fields(directory, at);
    if (at + DIRECTORY_HEADER > directory.length || toBinary(slice(0, 4)) !== "PK\x01\x02") {
      throw damaged("its directory is cut short");
    }
    if (slice(6, 1)[0] > NEWEST_VERSION) throw damaged("it needs an unknown version of the format");
    const entry = {
      name: decodeName(slice(DIRECTORY_HEADER, u16(28))),
      flags: u16(8),
      method: u16(10),
      crc: u32(16),
      packed: u32(20),
      size: u32(24),
      mode: u16(40),
      header: u32(42),
    };
    readExtraFields(entry, slice(DIRECTORY_HEADER + u16(28), u16(30)));
    checkCount(entries.push(entry));
    at += DIRECTORY_HEADER + u16(28) + u16(30) + u16(32);
  }
  return entries;
}

/** A size or an offset of all ones stands for the next number in the zip64 field. */
function readExtraFields(entry, extra) {
  for (let at = 0; at + 4 <= extra.length;) {
    const { u16, u64 } = fields(extra, at);
    const wide = u16(0) === ZIP64_FIELD ? ["size", "packed", "header"] : [];
    const keys = wide.filter((key) => entry[key] === 0xffffffff);
    at += 4 + u16(2);
    if (at > extra.length || 8 * keys.length > u16(2)) throw damaged("an extra field is cut short");
    keys.forEach((key, index) => (entry[key] = u64(4 + 8 * index)));
  }
}

function dataStart(bytes, { header }) {
  const { u16 } = fields(bytes, header);
  return header + LOCAL_HEADER + u16(26) + u16(28);
}

/** A tool that unzips from the front would find a member hidden between the listed ones. */
function checkNoHiddenBytes(bytes, entries, end) {
  const hidden = new Rejected(
    "malformed",
    "the zip has members that overlap, or bytes that are in none",
  );
  let [at, slack] = [0, 0];
  for (const entry of entries.toSorted((a, b) => a.header - b.header)) {
    if (entry.header < at || entry.header > Math.min(at + slack, end - LOCAL_HEADER)) throw hidden;
    at = dataStart(bytes, entry) + entry.packed;
    slack = entry.flags & HAS_DESCRIPTOR ? DATA_DESCRIPTOR : 0;
  }
  if (end < at || end > at + slack) throw hidden;
}

/** A member's bytes, if every tool would unpack the same: some go by its own header. */
async function unpack(bytes, entry) {
  const { u16, u32, slice } = fields(bytes, entry.header);
  const [flags, method, name] = [u16(6), u16(8), decodeName(slice(LOCAL_HEADER, u16(26)))];
  const sizes =
    flags & HAS_DESCRIPTOR ||
    (u32(14) === entry.crc && u32(18) === entry.packed && u32(22) === entry.size);
  const kind = method === entry.method && !((flags ^ entry.flags) & HAS_DESCRIPTOR);
  if (toBinary(slice(0, 4)) !== "PK\x03\x04" || name !== entry.name || !kind || !sizes) {
    throw new Error("its header is not the directory's");
  }
  if ((flags | entry.flags) & PATCHED_OR_ENCRYPTED) throw new Error("it is patched or encrypted");
  const start = dataStart(bytes, entry);
  const packed = bytes.subarray(start, start + entry.packed);
  const data = entry.method === STORED ? packed : await inflate(packed, entry.size);
  if (crc32(data) !== entry.crc) throw new Error("its CRC-32 is wrong");
  return data;
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}
