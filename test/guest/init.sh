#!/guest/busybox sh
# The guest's first process. It mounts the host's folders, then runs the jobs that the second serial port names.
set -e
trap 'reboot -f' EXIT
mkdir -p /proc /sys /dev /run /root /tmp /var/tmp /guest/ro
chmod 1777 /tmp /var/tmp
/guest/busybox mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t tracefs tracefs /sys/kernel/tracing
mount -t debugfs debugfs /sys/kernel/debug
mount -t bpf bpf /sys/fs/bpf
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up
for module in $(ls /guest/modules); do insmod "/guest/modules/$module"; done

mount -t virtiofs -o ro ro /guest/ro
while read -r folder; do
  mkdir -p "$folder"
  mount --bind "/guest/ro$folder" "$folder"
done </guest/folders
writable=$(cat /guest/writable)
mkdir -p "$writable"
mount -t virtiofs rw "$writable"

exec </dev/ttyS1 3>/dev/ttyS1
stty -echo
echo ready >&3
while read -r name; do
  job=$writable/$name status=0
  setsid /bin/bash "$job.sh" </dev/null >"$job.stdout" 2>"$job.stderr" 3>&- || status=$?
  echo $status >&3
done
