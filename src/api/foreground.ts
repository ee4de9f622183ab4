/** Whether a terminal sends its keyboard signals to this process's group. */
import fs from "node:fs";

export function inForeground(): boolean {
  const stat = fs.readFileSync("/proc/self/stat", "latin1");
  const [_state, _parent, group, _session, _terminal, foreground] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return group === foreground;
}
