import fs from "node:fs";
import { expect } from "vitest";
import { openCodeHistory } from "../../src/api/code.ts";
import type { Guest, GuestSuite } from "../guest/guest.ts";
import { jsonLines, shell, sonde } from "../support/run.ts";

const LIFE = ["slot", "trampoline", "breakpoint", "jump", "unjump", "restore", "free-trampoline", "free-slot"];
const TRACEFS = "/sys/kernel/tracing";

/** `look FILE` saves the code of vfs_read and of every out-of-line page, as it is then. */
function prepare({ folder }: Guest): void {
  shell(folder, `gcc -O1 -o kcore ${import.meta.dirname}/kcore.c`);
  const places = "/ vfs_read$/ { print $1, 256 } /__builtin__kprobes/ { print $1, 4096 }";
  fs.writeFileSync(
    `${folder}/look`,
    `#!/bin/sh\ngrep -e ' vfs_read$' -e __builtin__k /proc/kallsyms | awk '${places}' | ./kcore > $1\n`,
    { mode: 0o755 },
  );
}

/** Gives how many bytes the replay knew. All of those must be the kernel's. */
async function compare({ folder }: Guest, recording: string, look: string): Promise<number> {
  const history = await openCodeHistory(`${folder}/${recording}`);
  const [time, ...lines] = fs.readFileSync(`${folder}/${look}`, "utf8").trim().split("\n");
  let known = 0;
  for (const [address, hex] of lines.map((line) => line.split(" "))) {
    const real = [...Buffer.from(hex!, "hex")];
    const replayed = history.bytesAt(BigInt(address!), BigInt(time!), real.length);
    expect(replayed.map((byte, at) => byte ?? real[at])).toEqual(real);
    known += replayed.filter((byte) => byte !== undefined).length;
  }
  return known;
}

function changes({ folder }: Guest, recording: string) {
  const records = jsonLines(sonde(folder, ["code", "-i", recording, "--json"]).stdout);
  const pokes = records.filter(({ type }) => type === "poke");
  const lives = new Map<string, string[]>();
  for (const { probe, step } of pokes.filter(({ probe }) => probe)) {
    const name = `${probe.symbol}+${probe.offset}`;
    lives.set(name, [...(lives.get(name) ?? []), step]);
  }
  expect(pokes.filter(({ gap }) => gap)).toEqual([]);
  return { pokes, lives, symbols: records.filter(({ type }) => type === "symbol") };
}

export default (({ newest, long, version }) => {
  // The first instruction after ftrace's call site.
  const offset = version === "6.1" ? 5 : 9;

  newest(
    "an optimised kprobe has eight steps, whose replay equals /proc/kcore, and perf decodes them",
    async (guest) => {
      prepare(guest);
      // The kernel optimises in its own time. The jump's first byte is the last that it writes.
      const optimised = `sleep 0.5; ./look during; sed -n 2p during | grep -Eq " .{${2 * offset}}e9"`;
      const command = `sh -c 'until ${optimised}; do :; done; ./look during'`;
      await guest.shell(`sonde record --code --stack -K vfs_read+${offset} -- ${command}; ./look after`);
      const { pokes, lives } = changes(guest, "sonde.data");
      expect(lives.get(`vfs_read+${offset}`)).toEqual(LIFE);
      expect(pokes.find(({ step }) => step === "free-slot").symbol).toBe("kprobe_insn_page");
      expect(await compare(guest, "sonde.data", "during")).toBeGreaterThan(256 + 64);
      expect(await compare(guest, "sonde.data", "after")).toBeGreaterThanOrEqual(256);

      const jump = pokes.find(({ step }) => step === "jump");
      const listing = sonde(guest.folder, ["code", "-i", "sonde.data", "--at", `${jump.time}`, "vfs_read"]).stdout;
      expect(listing).toMatch(new RegExp(`\\+${offset} +e9 .* jmp 0xffff\\w+ <kprobe_optinsn_page`));
      const script = shell(guest.folder, `perf script -i sonde.data -k ${guest.vmlinux} --show-text-poke-events`);
      expect(script.match(/PERF_RECORD_TEXT_POKE/g)).toHaveLength(pokes.length);
      expect(script).toContain(`New bytes: ${jump.new.replace(/..(?!$)/g, "$& ")}`);
      expect(script).toMatch(/ffff\w+ vfs_read\+0x\w+ /);
    },
    ["gcc", "perf"],
  );

  if (version === "6.1") return;

  long(
    "with 300 probes pages come and go, and each slot and trampoline finds its probe",
    async (guest) => {
      prepare(guest);
      fs.writeFileSync(
        `${guest.folder}/many`,
        `
      grep -E ' [tT] (ext4|tcp|nfs|bpf)_[a-z_]+$' /proc/kallsyms | awk '!seen[$3]++ { print $3 }' | head -420 |
        while read name; do echo "p:many/$name $name+${offset}" >> ${TRACEFS}/kprobe_events 2> /dev/null; done
      wc -l < ${TRACEFS}/kprobe_events > count
      echo 1 > ${TRACEFS}/events/many/enable; sleep 1; ./look during
      echo 0 > ${TRACEFS}/events/many/enable; echo -:many/ >> ${TRACEFS}/kprobe_events; sleep 1`,
      );
      await guest.shell("sonde record --code -- sh many");
      const count = Number(fs.readFileSync(`${guest.folder}/count`, "utf8"));
      const { pokes, lives, symbols } = changes(guest, "sonde.data");
      expect(count).toBeGreaterThan(280);
      expect(lives.size).toBe(count);
      const unoptimised = LIFE.filter((step) => !/trampoline|jump/.test(step));
      for (const steps of lives.values()) expect([LIFE, unoptimised]).toContainEqual(steps);
      expect(pokes.filter(({ step, probe }) => LIFE.includes(step) && !probe)).toEqual([]);
      expect(symbols.filter(({ name, registered }) => name === "kprobe_optinsn_page" && !registered)).not.toEqual([]);
      expect(await compare(guest, "sonde.data", "during")).toBeGreaterThan(count * 64);
    },
    ["gcc"],
  );

  long(
    "perf's --kcore folder shows a probe that goes back and forth between breakpoint and jump",
    async (guest) => {
      prepare(guest);
      const optimise = (on: number) => `echo ${on} > /proc/sys/debug/kprobes-optimization; sleep 0.3`;
      fs.writeFileSync(
        `${guest.folder}/flip`,
        `
      echo p:flip/it vfs_read+${offset} >> ${TRACEFS}/kprobe_events; echo 1 > ${TRACEFS}/events/flip/enable; sleep 0.3
      ${optimise(0)}; ./look during; ${optimise(1)}
      echo 0 > ${TRACEFS}/events/flip/enable; echo -:flip/it >> ${TRACEFS}/kprobe_events; sleep 0.5`,
      );
      await guest.shell(
        "perf record -q --no-bpf-event -B -N --kcore -a -e dummy -o /tmp/flip.data -- sh flip; cp -r /tmp/flip.data .; rm -r /tmp/flip.data",
      );
      const { lives } = changes(guest, "flip.data");
      expect(lives.get(`vfs_read+${offset}`)).toEqual(LIFE.toSpliced(4, 0, "unjump", "jump"));
      expect(await compare(guest, "flip.data", "during")).toBeGreaterThan(256 + 64);
    },
    ["gcc", "perf"],
  );
}) satisfies GuestSuite;
