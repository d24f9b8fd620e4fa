// Runs a Python script in Pyodide: node pyodide.mjs PYODIDE SCRIPT FOLDERS NAMES
// FOLDERS is a JSON list of this machine's folders, for the script to import from.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [entry, script, folders, names] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(entry));
const pyodide = await loadPyodide();
// The package finds its WGSL by a relative path, so the tree is mounted as it is.
pyodide.mountNodeFS("/host", "/");
const mounted = JSON.parse(folders).map((folder) => `/host${folder}`);
const sys = pyodide.pyimport("sys");
sys.dont_write_bytecode = true;
sys.argv = pyodide.toPy([script, JSON.stringify(mounted), names]);
try {
  pyodide.runPython(readFileSync(script, "utf8"));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
