import fs from "node:fs";
import { expect } from "vitest";
import type { Guest, GuestSuite } from "../guest/guest.ts";
import { jsonLines } from "../support/run.ts";

const DD = "dd if=/dev/zero of=/dev/null bs=12345 count=2 status=none";

/** Runs a script where no debug file of the kernel can be found. */
function withoutDebugFiles(guest: Guest, script: string): Promise<string> {
  fs.writeFileSync(`${guest.folder}/bare.sh`, `mount -t tmpfs none /usr/lib/debug\n${script}`);
  return guest.shell("unshare --mount bash -e bare.sh");
}

const hitsOf = (output: string, event: string) =>
  jsonLines(output).filter((record) => record.type === "hit" && record.event === event);

export default ((test) => {
  const probes = `'vfs_read count name=file->f_path.dentry->d_name.name:string' 'vfs_read%return count $retval'`;
  const expectReads = (output: string): void => {
    const values = (event: string) =>
      hitsOf(output, event)
        .map((hit) => hit.values)
        .filter(({ count }) => count === 12345);
    expect(values("vfs_read")).toEqual(Array(2).fill({ count: 12345, name: "zero" }));
    expect(values("vfs_read__return")).toEqual(Array(2).fill({ count: 12345, $retval: 12345 }));
  };

  test("a kernel function's parameters, members and result come from vmlinux", async (guest) => {
    const output = await guest.shell(`sonde trace --json -K ${probes} -- ${DD}`);
    expectReads(output);
    expect(hitsOf(output, "vfs_read")[0].file).toMatch(/fs\/read_write\.c$/);
  });

  test("without a vmlinux they come from BTF and kallsyms", async (guest) => {
    const output = await withoutDebugFiles(guest, `sonde trace --json -K ${probes} -- ${DD}`);
    expectReads(output);
    expect(hitsOf(output, "vfs_read")[0].file).toBeUndefined();
  });

  test("a module's functions are probed, with its debug file and with its BTF alone", async (guest) => {
    await guest.shell("modprobe loop; truncate -s 1M /tmp/disk");
    const script = `sonde trace --json -m loop 'lo_ioctl cmd major=bdev->bd_disk->major' -- losetup /dev/loop3 /tmp/disk
      losetup -d /dev/loop3`;
    for (const output of [await guest.shell(script), await withoutDebugFiles(guest, script)]) {
      const LOOP_CONFIGURE = 0x4c0a;
      expect(hitsOf(output, "lo_ioctl").map((hit) => hit.values)).toContainEqual({ cmd: LOOP_CONFIGURE, major: 7 });
    }
  });

  test("a glob leaves out what is unsafe, and says why", async (guest) => {
    const script = "sonde count --json --dry-run -K 'vfs_*' 'do_in*' -a";
    const records = jsonLines(await withoutDebugFiles(guest, script));
    const reasons = Object.fromEntries(records.at(-1).skipped.map((one) => [one.function, one.reason]));
    expect(reasons.do_int3).toMatch(/blacklist/);
    expect(reasons.vfs_caches_init).toMatch(/freed/);
    expect(records.map((record) => record.function)).toContain("vfs_write");
  });

  test("-e shows the fields of tracepoints and of defined events", async (guest) => {
    const output = await guest.shell(`echo 'p:mine/rd vfs_read n=%dx:u64' >>/sys/kernel/tracing/kprobe_events
      trap "echo '-:mine/rd' >>/sys/kernel/tracing/kprobe_events" EXIT
      sonde trace --json -e mine:rd -e syscalls:sys_enter_openat -e sched:sched_process_exec -- sh -c 'exec ${DD}'`);
    const values = (event: string) => hitsOf(output, event).map((hit) => hit.values);
    expect(values("rd").filter(({ n }) => n === 12345)).toHaveLength(2);
    expect(values("sys_enter_openat")).toContainEqual(expect.objectContaining({ dfd: -100, filename: "/dev/zero" }));
    expect(values("sched_process_exec").at(-1).filename).toBe("/usr/bin/dd");
  });
}) satisfies GuestSuite;
