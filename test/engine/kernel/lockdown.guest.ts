import { expect } from "vitest";
import { type GuestSuite, withoutDebugFiles } from "../../guest/guest.ts";

export default (({ long }) => {
  long("a locked-down kernel is named as the obstacle, whether securityfs is mounted or not", async (guest) => {
    await guest.shell(
      "mount -t securityfs none /sys/kernel/security; echo confidentiality >/sys/kernel/security/lockdown",
    );
    const commands = ["count -K vfs_read -- touch ran", "count -K vfs_read -a --duration 0.1", "probe vfs_read"];
    for (const [index, command] of commands.entries()) {
      const { status, stderr } = await guest.run(withoutDebugFiles(`sonde ${command}`));
      expect([status, stderr]).toEqual([[125, 1, 243][index], expect.stringMatching(/locked down/)]);
      if (index === 0) await guest.shell("umount /sys/kernel/security; [ ! -e ran ]");
    }
  });
}) satisfies GuestSuite;
