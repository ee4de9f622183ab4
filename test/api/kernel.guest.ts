/** Where the kernel's sites and values come from: a vmlinux, a module's debug file, BTF, or an event's fields. */
import { expect } from "vitest";
import { type GuestSuite, withoutDebugFiles } from "../guest/guest.ts";
import { jsonLines } from "../support/run.ts";

const LOOP_CONFIGURE = 0x4c0a;
const EVENTS = "/sys/kernel/tracing/kprobe_events";

const PROBES = `-K 'vfs_read count name=file->f_path.dentry->d_name.name:string' 'vfs_read%return count $retval' \\
  -m loop 'lo_ioctl cmd major=bdev->bd_disk->major'`;
const COMMAND = `sh -c 'losetup /dev/loop3 /tmp/disk; losetup -d /dev/loop3
  exec dd if=/dev/zero of=/dev/null bs=12345 count=2 status=none'`;
const trace = (more: string): string =>
  `modprobe loop; truncate -s 1M /tmp/disk; sonde trace --json ${PROBES} ${more} -- ${COMMAND}`;

/** Checks what `PROBES` show, and gives a way to each event's hits. */
function checked(output: string) {
  const hits = (event: string) => jsonLines(output).filter((one) => one.type === "hit" && one.event === event);
  const values = (event: string) => hits(event).map((hit) => hit.values);
  const reads = (event: string) => values(event).filter(({ count }) => count === 12345);
  expect(reads("vfs_read")).toEqual(Array(2).fill({ count: 12345, name: "zero" }));
  expect(reads("vfs_read__return")).toEqual(Array(2).fill({ count: 12345, $retval: 12345 }));
  expect(values("lo_ioctl")).toContainEqual({ cmd: LOOP_CONFIGURE, major: 7 });
  return { hits, values, reads };
}

export default (({ both, newest, long }) => {
  both("functions, lines, modules and existing events show their values", async (guest) => {
    const events = "-e mine:rd -e syscalls:sys_enter_openat -e sched:sched_process_exec";
    const { hits, values, reads } = checked(
      await guest.shell(`echo 'p:mine/rd vfs_read count=%dx:u64' >>${EVENTS}; trap "echo -:mine/rd >>${EVENTS}" EXIT
        ${trace(`-K 'line=read_zero:5 count' ${events}`)}`),
    );
    expect(hits("vfs_read")[0].file).toMatch(/fs\/read_write\.c$/);
    expect(hits("lo_ioctl")[0].file).toMatch(/block\/loop\.c$/);
    expect(hits("line")[0]).toMatchObject({ function: "read_zero", file: expect.stringMatching(/char\/mem\.c$/) });
    expect(reads("rd")).toHaveLength(2);
    expect(reads("line")).toHaveLength(2);
    expect(values("sys_enter_openat")).toContainEqual(expect.objectContaining({ dfd: -100, filename: "/dev/zero" }));
    expect(values("sched_process_exec").at(-1).filename).toBe("/usr/bin/dd");
  });

  newest("without debug files, BTF and kallsyms give parameters, members and results", async (guest) => {
    const { hits } = checked(await guest.shell(withoutDebugFiles(trace(""))));
    expect(hits("vfs_read")[0].file).toBeUndefined();
  });

  long("a glob leaves out what is unsafe, and says why", async (guest) => {
    const records = jsonLines(
      await guest.shell(withoutDebugFiles("sonde count --json --dry-run -K 'vfs_*' 'do_in*' -a")),
    );
    const reasons = Object.fromEntries(records.at(-1).skipped.map((one) => [one.function, one.reason]));
    expect(reasons.do_int3).toMatch(/blacklist/);
    expect(reasons.vfs_caches_init).toMatch(/freed/);
    expect(records.map((record) => record.function)).toContain("vfs_write");
  });
}) satisfies GuestSuite;
