import { expect } from "vitest";
import { type GuestSuite, withoutDebugFiles } from "../guest/guest.ts";
import { commandsOf } from "./examples.ts";

export default (({ long }) => {
  long("the recipe finds where in the kernel rmdir fails", async (guest) => {
    const [returns = "", lines = ""] = commandsOf("recipes.md", "Why does a system call");
    const first = await guest.run(withoutDebugFiles(returns));
    const failed = [...first.stdout.matchAll(/(\w+)__return +\$retval=-16/g)].map(([, name]) => name);
    expect(failed, first.stderr).toEqual(["vfs_rmdir", "do_rmdir", "__x64_sys_rmdir"]);
    expect(first.stderr).not.toContain("__pfx_");

    // The first mount ended with its namespace.
    const second = await guest.run(`mount -t tmpfs none box\n${lines}`);
    const path = second.stdout.trim().split("\n");
    expect(path.length, second.stderr).toBeGreaterThan(6);
    expect(second.stdout).toMatch(/namei\.c:\d+ +error=-16 name="box"/);
  });
}) satisfies GuestSuite;
