// Formats every Luau file with StyLua, or with --check lists those that need it.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { Config, LuaVersion, OutputVerification, formatCode } from "@johnnymorganz/stylua";

const tracked = execFileSync("git", ["ls-files", "--cached", "--others", "--exclude-standard", "*.luau"], { encoding: "utf8" });
for (const file of tracked.split("\n").filter((file) => file && !file.endsWith(".d.luau"))) {
  const config = Object.assign(Config.new(), { syntax: LuaVersion.Luau });
  const source = readFileSync(file, "utf8");
  const formatted = formatCode(source, config, undefined, OutputVerification.None);
  if (formatted !== source && process.argv.includes("--check")) {
    console.error(`${file} is not formatted: run node tests/format-luau.js`);
    process.exitCode = 1;
  } else if (formatted !== source) {
    writeFileSync(file, formatted);
  }
}
