// Generates the protocol types and the palette from Python, and bundles src/ into ../static/.
// With --check, writes nothing and fails if a committed output is stale.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { compile } from "json-schema-to-typescript";

const PYTHON = process.env.PYTHON ?? "../../.venv/bin/python";
const EXPORT_DEFINITIONS = `
import json
from dy2lab.notebook_ext import palette, protocol
print(json.dumps({"schema": protocol.build_json_schema(), "colours": palette.VERDICT_COLOURS}))`;

function writeOutput(path, contents) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, contents);
  } else if (!existsSync(path) || !readFileSync(path).equals(Buffer.from(contents))) {
    console.error(`${path} is out of date: run "npm run build" in notebook_ext/frontend.`);
    process.exitCode = 1;
  }
}

function readPythonDefinitions() {
  try {
    return JSON.parse(execFileSync(PYTHON, ["-c", EXPORT_DEFINITIONS], { encoding: "utf8" }));
  } catch {
    console.error(`Cannot import dy2lab with ${PYTHON}. Run "make lint" to create it, or set PYTHON.`);
    process.exit(1);
  }
}

const formatBanner = (module) => `/* Generated from notebook_ext/${module} by "npm run build". Do not edit. */`;
const { schema, colours } = readPythonDefinitions();
const typeOptions = { bannerComment: formatBanner("protocol.py"), style: { printWidth: 120, bracketSpacing: true } };
writeOutput("src/protocol.generated.ts", await compile(schema, "SchemaRoot", typeOptions));
const variables = Object.entries(colours).map(
  ([name, { light, dark }]) => `  --${name}: light-dark(${light}, ${dark});`,
);
writeOutput(
  "src/style/palette.generated.css",
  [formatBanner("palette.py"), ".dy2lab {", ...variables, "}\n"].join("\n"),
);

const options = { bundle: true, minify: true, target: "es2023", write: false, outdir: "../static", charset: "utf8" };
const banner = { js: "/*! Built from ../frontend. Holds third-party code: see NOTICES.txt in dy2lab's package. */" };
const builds = await Promise.all([
  build({ ...options, banner, entryPoints: { view: "src/main.tsx" }, format: "esm" }),
  build({ ...options, entryPoints: { loader: "src/loader.ts" }, format: "esm" }),
  build({ ...options, entryPoints: { view: "src/style/index.css" }, target: "chrome123" }),
  // A classic script, since a page opened from a file cannot start a module worker.
  build({ ...options, banner, entryPoints: { graphviz: "src/graph/worker.ts" }, define: { "import.meta.url": '""' } }),
]);
for (const { path, contents } of builds.flatMap((result) => result.outputFiles)) writeOutput(path, contents);
