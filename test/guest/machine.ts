/** Boots a kernel in QEMU, with no network card, and runs shell scripts in it one after another. */
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { readProc, threadsOf } from "../../src/linux/proc.ts";
import { ROOT } from "../support/run.ts";
import { CACHE, type KernelFiles } from "./kernels.ts";

export const MACHINE_NEEDS = ["root", "qemu-system-x86_64", "/usr/lib/qemu/virtiofsd", "deb:busybox-static", "cpio"];

export interface Outcome {
  readonly status: number;
  readonly stdout: string;
  readonly stderr: string;
}

const MEMORY = "3G";
const BOOT_SECONDS = 300;

export const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

/** What the guest sees of the host, read-only and at the same paths, besides /usr and /boot. */
function sharedFolders(): string[] {
  const wanted = ["/etc", path.dirname(process.execPath), ROOT, path.join(ROOT, "node_modules"), CACHE];
  return wanted.map((folder) => fs.realpathSync(folder)).filter((folder) => !folder.startsWith("/usr/"));
}

function buildInitrd(work: string, kernel: KernelFiles, writable: string): void {
  const tree = path.join(work, "initramfs");
  fs.mkdirSync(path.join(tree, "guest/modules"), { recursive: true });
  fs.writeFileSync(path.join(tree, "guest/folders"), ["/usr", "/boot", ...sharedFolders(), ""].join("\n"));
  fs.writeFileSync(path.join(tree, "guest/writable"), writable);
  const script = `install -m 755 "$0" init; cp /bin/busybox guest/; cp -P /bin /sbin /lib /lib64 .
    modprobe -C /dev/null -d "$1" -S "$2" -a --show-depends virtio_pci virtiofs |
      awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | nl -n rz |
      while read -r number module; do xz -dcf "$module" >"guest/modules/$number.ko"; done
    find . | cpio --quiet -o -H newc >../initrd`;
  const init = path.join(import.meta.dirname, "init.sh");
  execFileSync("bash", ["-ec", script, init, kernel.root, kernel.release], { cwd: tree });
}

/** Shell that fills `ro/`. The guest's /usr is the host's, with the kernel's modules and debug files over it. */
function mountScript({ root }: KernelFiles): string {
  return [
    "mkdir ro; mount -t tmpfs guest ro; mkdir ro/usr ro/boot",
    `mount -t overlay usr -o ${quote(`ro,lowerdir=${root}/usr:/usr`)} ro/usr`,
    `mount --bind -o ro ${quote(`${root}/boot`)} ro/boot`,
    ...sharedFolders()
      .map(quote)
      .map((folder) => `mkdir -p ro${folder}; mount --bind -o ro ${folder} ro${folder}`),
  ].join("\n");
}

function qemuArguments({ root, release }: KernelFiles): string[] {
  // One emulator thread: with several, the guest panics when it patches its own text.
  const options = `-nodefaults -no-user-config -display none -nic none -no-reboot -accel tcg,thread=single
    -cpu qemu64 -smp 2 -m ${MEMORY} -machine pc,memory-backend=m
    -object memory-backend-memfd,id=m,size=${MEMORY},share=on -serial file:console -serial stdio -initrd initrd
    -chardev socket,id=ro,path=ro.sock -device vhost-user-fs-pci,chardev=ro,tag=ro
    -chardev socket,id=rw,path=rw.sock -device vhost-user-fs-pci,chardev=rw,tag=rw`;
  const kernel = ["-kernel", `${root}/boot/vmlinuz-${release}`];
  return [...options.split(/\s+/), ...kernel, "-append", "console=ttyS0 quiet panic=-1 tsc=reliable no_timer_check"];
}

export class Machine {
  private readonly work = fs.mkdtempSync(path.join(os.tmpdir(), "sonde-guest-"));
  private readonly children: ChildProcess[] = [];
  private qemu: ChildProcess | undefined;
  private lines: AsyncIterator<string> | undefined;
  private jobs = 0;

  /** @param writable a host folder that the guest may change, at the same path */
  constructor(
    private readonly kernel: KernelFiles,
    private readonly writable: string,
  ) {}

  async boot(): Promise<void> {
    buildInitrd(this.work, this.kernel, this.writable);
    await this.serve("ro", path.join(this.work, "ro"), "always", mountScript(this.kernel));
    await this.serve("rw", this.writable, "auto", "");
    this.qemu = this.start(["qemu-system-x86_64", ...qemuArguments(this.kernel)]);
    // The serial port ends a line with two characters, which may come far apart.
    this.lines = readline.createInterface({ input: this.qemu.stdout!, crlfDelay: Infinity })[Symbol.asyncIterator]();
    await this.answer(BOOT_SECONDS);
  }

  async run(script: string, seconds: number): Promise<Outcome> {
    const name = `${path.basename(this.work)}-${this.jobs++}`;
    const job = path.join(this.writable, name);
    fs.writeFileSync(`${job}.sh`, script);
    this.qemu?.stdin?.write(`${name}\n`);
    const status = Number(await this.answer(seconds));
    return {
      status,
      stdout: fs.readFileSync(`${job}.stdout`, "utf8"),
      stderr: fs.readFileSync(`${job}.stderr`, "utf8"),
    };
  }

  async stop(): Promise<void> {
    for (const child of this.children.reverse()) {
      if (child.kill("SIGKILL")) await once(child, "exit");
    }
    fs.rmSync(this.work, { recursive: true, force: true });
  }

  /** A child dies with the test, however that ends. */
  private start(argv: string[]): ChildProcess {
    const log = fs.openSync(path.join(this.work, "log"), "a");
    const child = spawn("setpriv", ["--pdeathsig", "KILL", ...argv], { cwd: this.work, stdio: ["pipe", "pipe", log] });
    fs.closeSync(log);
    this.children.push(child);
    return child;
  }

  /** Each file server has a mount namespace of its own, so the host never sees the mounts. */
  private async serve(tag: string, source: string, cache: string, mounts: string): Promise<void> {
    const socket = path.join(this.work, `${tag}.sock`);
    const options = `log_level=err,source=${source},cache=${cache}`;
    const server = `exec /usr/lib/qemu/virtiofsd --rlimit-nofile=0 --socket-path="$0" -o "$1"`;
    const child = this.start(["unshare", "--mount", "bash", "-ec", `${mounts}\n${server}`, socket, options]);
    while (!fs.existsSync(socket)) {
      if (child.exitCode !== null) throw this.failure("its file server did not start");
      await sleep(20);
    }
  }

  /** Seconds, which stand still while the host is too busy to run the guest. */
  private clock(): number {
    const waits = threadsOf(this.qemu?.pid ?? 0).map((tid) => Number(readProc(tid, "schedstat").split(" ")[1] ?? 0));
    return performance.now() / 1e3 - Math.max(0, ...waits) / 1e9;
  }

  private async answer(seconds: number): Promise<string> {
    const deadline = this.clock() + seconds;
    const timer = setInterval(() => this.clock() > deadline && this.qemu?.kill("SIGKILL"), 1000);
    const line = await this.lines?.next();
    clearInterval(timer);
    if (line?.done === false) return line.value;
    throw this.failure(this.qemu?.killed ? `no answer in ${seconds} s` : "it stopped");
  }

  private failure(what: string): Error {
    const logs = ["log", "console"].map((name) => path.join(this.work, name)).filter((file) => fs.existsSync(file));
    const tails = logs.map((file) => fs.readFileSync(file, "utf8").slice(-4000));
    return new Error(`the guest failed: ${what}\n${tails.join("\n")}`);
  }
}
