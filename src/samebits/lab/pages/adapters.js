// The visitor's adapters.

import { findRunners } from "../../runners/browser/runner.js";
import { SETUP } from "../evidence/setup.js";

// Each of these browsers claims to be some of those after it too.
const BROWSERS = {
  Firefox: "Firefox",
  Edg: "Edge",
  OPR: "Opera",
  Chrome: "Chrome",
  Version: "Safari",
};

function browserVersion() {
  for (const [token, name] of Object.entries(BROWSERS)) {
    const version = navigator.userAgent.match(`${token}/(\\d+)`)?.[1];
    if (version) return `${name} ${version}`;
  }
  return "";
}

/** A runner for each, best first. There is none without WebGPU, or if it fails or never answers. */
export const localRunners = () =>
  Promise.race([
    findRunners(SETUP.runner, "WebGPU", browserVersion()).catch(() => []),
    new Promise((resolve) => setTimeout(resolve, 1000 * SETUP.replay.seconds, [])),
  ]);
