// What samebits.lab.site put in the page: the limits, schemas and words that Python uses itself.

export const SETUP = JSON.parse(document.getElementById("setup").textContent);
