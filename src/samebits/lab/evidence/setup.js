// What samebits.lab.site put in the page: the limits, schemas and words that Python uses itself.

// Browsers gained this after all else that the pages use.
if (!Map.groupBy) throw new Error("this browser is too old: it lacks Map.groupBy");

export const SETUP = JSON.parse(document.getElementById("setup").textContent);
