import { expect } from "vitest";
import type { GuestSuite } from "../guest/guest.ts";

const EVENTS = "/sys/kernel/tracing/kprobe_events";
const CLEAN = `trap ': >${EVENTS}' EXIT`;

export default (({ both, newest, long }) => {
  both(
    "perf records right values from kernel events, which -l maps to source and -d removes",
    async (guest) => {
      const output = await guest.shell(`${CLEAN}; modprobe loop
        sonde probe -q -a 'vfs_read count file->f_path.dentry->d_name.name:string' -a 'vfs_read%return $retval:s64' \\
          -m loop -a 'lo_ioctl cmd'
        cat ${EVENTS}; sonde probe -l
        perf record -q -N -B --no-bpf-event -o - -e 'probe:vfs_read*' -- \\
          dd if=/dev/zero of=/dev/null bs=12345 count=2 status=none | perf script -i - -F trace
        sonde probe -q -d 'probe:*'; echo "left: $(wc -l <${EVENTS})"`);
      expect(output).toMatch(/^r\d*:probe\/vfs_read__return _text\+\d+ /m);
      expect(output).toContain("  probe:vfs_read       (on vfs_read@fs/read_write.c with count name)\n");
      expect(output).toContain("(on loop:lo_ioctl@drivers/block/loop.c with cmd)\n");
      expect(output.match(/count=0x3039 name="zero"/g)).toHaveLength(2);
      expect(output.match(/arg1=12345/g)).toHaveLength(2);
      expect(output).toContain("left: 0");
    },
    ["perf"],
  );

  newest("a batch that the kernel refuses leaves nothing, and gives its reason", async (guest) => {
    const { stdout, stderr } = await guest.run(`${CLEAN}
      sonde probe -a vfs_read -a m_next -a 'vfs_write x=@no_such_symbol'; echo $?; cat ${EVENTS}`);
    expect(stdout).toBe("254\n");
    expect(stderr).toMatch(/Failed to write event 'p:probe\/vfs_write .*Nothing was added/);
  });

  long("blacklisted and notrace functions are explained beforehand", async (guest) => {
    const blacklisted = await guest.run("sonde probe do_int3");
    expect(blacklisted.stderr).toContain("do_int3 is blacklisted function, skip it.");
    const notrace = await guest.run("sonde probe trace_clock_local");
    expect(notrace.stderr).toMatch(/trace_clock_local: it is a notrace function/);
    expect([blacklisted.status, notrace.status]).toEqual([254, 254]);
  });

  long(
    "an event with several sites is not deleted while it is recorded",
    async (guest) => {
      const { stdout } = await guest.run(`
      events=/sys/kernel/tracing/uprobe_events
      printf 'p:two/sites /usr/bin/tac:0x%s\\n' 2000 2004 >>$events
      perf stat -o /dev/null -e two:sites -- sh -c 'sonde probe -d two:sites 2>&1; echo $?'
      wc -l <$events; sonde probe -d two:sites 2>&1; wc -l <$events`);
      expect(stdout).toMatch(/two:sites is in use.*\n240\n2\nRemoved event: two:sites\n0\n$/s);
    },
    ["perf"],
  );
}) satisfies GuestSuite;
