/** Every view on the kernel itself, and the core of user-space tracing on the oldest kernels. */
import { expect } from "vitest";
import { type Guest, type GuestSuite, withoutDebugFiles } from "../../guest/guest.ts";
import { jsonLines, shell } from "../../support/run.ts";

const DD = "dd if=/dev/zero of=/dev/null bs=12345 count=7 status=none";
const LEFT = "cat /sys/kernel/tracing/dynamic_events | grep sonde_tmp_";
/** Reads and calls `getppid` all the time, outside any target. */
const BYSTANDER = 'while :; do ./subject calls </dev/zero; sleep 1; done & trap "kill $!" EXIT';

function build({ folder }: Guest): void {
  shell(folder, `gcc -O2 -g -pthread -o subject '${import.meta.dirname}/subject.c'`);
}

async function records(guest: Guest, script: string) {
  const all = jsonLines(await guest.shell(script));
  expect(all.at(-1)).toMatchObject({ type: "summary", lost: 0 });
  return all;
}

export default (({ both, newest, long }) => {
  newest(
    "kernel entries, lines, returns, stacks and tracepoints show only the command's tree",
    async (guest) => {
      build(guest);
      const probes = "-K 'vfs_read count' 'vfs_read%return count $retval' -e syscalls:sys_enter_read";
      const all = await records(
        guest,
        `${BYSTANDER}\nsonde trace --json --stack ${probes} --if 'count == 12345' -- sh -c '${DD}; true'`,
      );
      const hits = all.filter((record) => record.type === "hit");
      expect(hits.map((hit) => hit.event)).toEqual(
        Array(7).fill(["sys_enter_read", "vfs_read", "vfs_read__return"]).flat(),
      );
      expect(hits[1]).toMatchObject({ comm: "dd", values: { count: 12345 } });
      expect(hits[2]).toMatchObject({ values: { count: 12345, $retval: 12345 }, duration: expect.any(Number) });
      const stack = hits[1].stack.map((frame: { function?: string }) => frame.function);
      expect(stack.slice(0, 2)).toEqual(["vfs_read", "ksys_read"]);
      expect(hits[2].stack.slice(0, 2)).toMatchObject([{ function: "vfs_read" }, { function: "ksys_read" }]);
      const caller = { file: expect.stringMatching(/fs\/read_write\.c$/), line: expect.any(Number) };
      expect(hits[1].stack[1]).toMatchObject(caller);
      expect(hits[2].stack[1].line).toBe(hits[1].stack[1].line);
      expect(hits[1].stack).toContainEqual(expect.objectContaining({ function: "do_syscall_x64", inlined: true }));
      expect(stack).toContainEqual(expect.stringMatching(/^(__GI___libc_|__libc_|__)?read$/));
    },
    ["gcc"],
  );

  newest(
    "over 300 kernel sites count exactly as one event",
    async (guest) => {
      build(guest);
      const probe = "sonde count --json -K 'calls=__x64_sys_*' -e raw_syscalls:sys_enter";
      const all = await records(guest, `${BYSTANDER}\n${withoutDebugFiles(`${probe} -- ./subject calls </dev/zero`)}`);
      const counts = Object.fromEntries(
        all.filter((record) => record.type === "count").map((record) => [record.event, record.count]),
      );
      expect(all.at(-1).sites).toBeGreaterThan(300);
      expect(counts.calls).toBeGreaterThan(32);
      expect(counts.calls).toBe(counts.sys_enter);
    },
    ["gcc"],
  );

  long("latency times a kernel function", async (guest) => {
    const [latency] = await records(guest, `sonde latency --json -K read_zero -- ${DD}`);
    expect(latency).toMatchObject({ event: "read_zero", count: 7, unfinished: 0 });
    expect(latency.min).toBeGreaterThan(0);
  });

  newest("graph nests the kernel's calls", async (guest) => {
    const calls = await records(guest, `sonde graph --json -K ksys_read vfs_read read_zero -- ${DD}`);
    const underRead = calls.filter(({ path }) => path?.[0] === "ksys_read");
    expect(underRead).toMatchObject([
      { path: ["ksys_read"], unfinished: 0 },
      { path: ["ksys_read", "vfs_read"], count: underRead[0].count },
      { path: ["ksys_read", "vfs_read", "read_zero"], count: 7 },
    ]);
  });

  long("graph takes more functions than return probes are defined one by one for", async (guest) => {
    const script = `sonde graph --json -K 'vfs_[r-w]*' read_zero '__x64_sys_[rs]e*' -- ${DD}`;
    const calls = await records(guest, withoutDebugFiles(script));
    expect(calls.at(-1).sites).toBeGreaterThan(2 * 32);
    const path = ["__x64_sys_read", "vfs_read", "read_zero"];
    expect(calls).toContainEqual(expect.objectContaining({ path, count: 7, unfinished: 0 }));
  });

  long("sites at offsets are one event, and each hit says which it was", async (guest) => {
    const at = guest.release.startsWith("6.1.") ? 5 : 9;
    const probes = `e=vfs_read+${at} e=vfs_write+${at} e=read_zero`;
    const all = await records(guest, `sonde trace --json -K ${probes} -- ${DD}`);
    const rounds = Array(7).fill(["vfs_read", "read_zero", "vfs_write"]).flat();
    expect(all.slice(-22, -1)).toMatchObject(rounds.map((name) => ({ event: "e", function: name })));

    const refused = await guest.run(`sonde trace -K ${probes} e=vfs_read+${at - 1} -- touch ran; echo $?; ls; ${LEFT}`);
    expect(refused).toMatchObject({ stdout: "125\n", stderr: expect.stringContaining(`vfs_read+${at - 1}`) });
  });

  long("hits that the kernel skips inside another probe's handler count as lost", async (guest) => {
    const script = `sonde trace --json -K 'read_zero file->f_flags' copy_from_kernel_nofault -- ${DD}`;
    const all = jsonLines(await guest.shell(withoutDebugFiles(script)));
    expect(all.filter(({ event }) => event === "read_zero")).toHaveLength(7);
    expect(all.at(-1).lost).toBeGreaterThanOrEqual(7);
  });

  long("probes that could never fire are refused", async (guest) => {
    for (const control of ["/sys/kernel/debug/kprobes/enabled", "/proc/sys/kernel/ftrace_enabled"]) {
      const script = `echo 0 >${control}; sonde count -K vfs_read -- true; echo $?; echo 1 >${control}`;
      expect(await guest.run(script)).toMatchObject({
        stdout: "125\n",
        stderr: expect.stringContaining("switched off"),
      });
    }
  });

  both(
    "user sites follow nested forks and threads, with values, returns and stacks",
    async (guest) => {
      build(guest);
      const probes = "-x subject 'tick n item->name visits' 'descend%return depth $retval'";
      const command = "sh -c './subject tree & ./subject tree; wait; ./subject descend'";
      const all = await records(guest, `sonde trace --json --engine kernel --stack ${probes} -- ${command}`);
      const [ticks = [], returns = []] = ["tick", "descend__return"].map((event) =>
        all.filter((hit) => hit.event === event),
      );
      expect(ticks).toHaveLength(297);
      expect(ticks.at(-1).values).toEqual({ n: 0, "item->name": "bottom", visits: 0 });
      expect(ticks.at(-1).stack.slice(0, 2)).toMatchObject([{ function: "tick" }, { function: "descend" }]);
      expect(returns.map((hit) => hit.values)).toEqual(
        Array.from({ length: 101 }, (_, depth) => ({ depth, $retval: depth + 2 })),
      );
    },
    ["gcc"],
  );

  long(
    "-a sees every process and -p one, and kill -9 leaves nothing",
    async (guest) => {
      build(guest);
      const output = await guest.shell(`
      mkfifo input; ./subject serve <input >answers & subject=$!; exec 3>input
      sonde count --json -x subject tick -K __x64_sys_getppid -a >machine 3>&- & machine=$!
      sonde count --json -x subject tick -p $subject >process 3>&- & process=$!
      sonde count -K vfs_read%return -x subject descend -a 3>&- & killed=$!
      for each in $machine $process $killed; do
        until ls -l /proc/$each/fd | grep -q 'bpf.link\\|perf_event' && grep -q poll /proc/$each/wchan; do sleep 0.2; done
      done
      kill -9 $killed
      ./subject tree; ./subject calls </dev/zero; printf '\\n\\n\\n' >&3; exec 3>&-
      wait $subject $process; kill -INT $machine; wait $machine
      while ${LEFT} >/dev/null; do sleep 0.2; done
      cat machine process`);
      const counts = jsonLines(output).filter((record) => record.type === "count");
      expect(counts.map(({ event, count }) => [event, count])).toEqual([
        ["tick", 151],
        ["__x64_sys_getppid", 25],
        ["tick", 3],
      ]);
    },
    ["gcc"],
  );
}) satisfies GuestSuite;
