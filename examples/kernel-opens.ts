// Every file that is opened, with the descriptor or the error, as the kernel sees it.
//   sudo sonde run kernel-opens.ts -a
import { getSystemErrorName } from "node:util";
import { emit, type Hit, probe } from "sonde";

const NOISE = ["/proc/", "/sys/"];

function print({ comm, pid, values: { path, result } }: Hit): void {
  const outcome = Number(result) < 0 ? getSystemErrorName(Number(result)) : result;
  console.log(pid, JSON.stringify(comm), JSON.stringify(path), outcome);
}

probe(
  "do_sys_openat2%return path=filename:ustring",
  ({ vars: { path }, retval }) => {
    if (!NOISE.some((folder) => path?.startsWith(folder))) emit({ path, result: retval }, print);
  },
  "kernel",
);
