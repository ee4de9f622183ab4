// Bytes read, by the name under which each descriptor was opened.
//   sonde run descriptor-io.ts -- COMMAND
import { probe, sums, table } from "sonde";

const names = table("names", "string");
const read = sums("bytes read");

probe("open64%return path=$arg1:string fd=$retval:s32", ({ vars: { path, fd }, pid }) => {
  if (fd >= 0) names.set([pid, fd], path);
});
probe("close fd=$arg1:s32", ({ vars, pid }) => names.delete([pid, vars.fd]));
probe("read%return fd=$arg1:s32 bytes=$retval:s64", ({ vars: { fd, bytes }, pid }) => {
  if (bytes > 0) read.add(bytes, names.get([pid, fd]) ?? "(inherited, a pipe or a socket)");
});
