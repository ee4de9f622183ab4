/** Names the distribution's package that holds a file's debug information. */

function ask(program: string, ...args: string[]): string {
  const { spawnSync }: typeof import("node:child_process") = require("node:child_process");
  return (
    spawnSync(program, args, { encoding: "utf8", timeout: 30_000, stdio: ["ignore", "pipe", "ignore"] }).stdout ?? ""
  );
}

function debianAdvice(file: string): string | undefined {
  // dpkg may know a file by its name from before /usr was merged.
  const names = [file, file.replace(/^\/usr\//, "/")].map((name) => name.replace(/[*?[\\]/g, "\\$&"));
  const [, owner, architecture = ""] =
    /^([a-z0-9][a-z0-9+.-]*)(:[a-z0-9]+)?: \//m.exec(ask("dpkg-query", "-S", ...names)) ?? [];
  if (!owner) return undefined;
  const source = ask("dpkg-query", "-Wf", "$".concat("{source:Package}"), owner + architecture);
  // Older debug packages are in the main archive, some under their source's name.
  const wanted = [`${owner}-dbgsym`, `${owner}-dbg`, `${source}-dbg`];
  const offered = ask("apt-cache", "show", "--no-all-versions", ...wanted).split("\n");
  const found = wanted.find((name) => offered.includes(`Package: ${name}`));
  if (found) return `Install its debug information: sudo apt install ${found}`;
  return `Install ${owner}-dbgsym from the distribution's archive of debug packages, or set DEBUGINFOD_URLS.`;
}

function rpmAdvice(file: string): string | undefined {
  const owner = ask("rpm", "-qf", "--queryformat", "%{NAME}", file);
  return /^[\w+.-]+$/.test(owner) ? `Install its debug information: sudo dnf debuginfo-install ${owner}` : undefined;
}

/** Nothing if no package owns the file. */
export function packageAdvice(file: string): string | undefined {
  return debianAdvice(file) ?? rpmAdvice(file);
}
