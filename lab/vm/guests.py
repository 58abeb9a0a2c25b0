"""Boots the guests, cables them together and collects what their scripts printed."""

import shlex
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from vm.kernel import build_initramfs

GUEST_FILES = Path(__file__).resolve().parent.parent / "guest"
KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable no_timer_check "
    "cryptomgr.notests net.ifnames=0"
)


@dataclass(frozen=True)
class Machine:
    """What each guest is made of."""

    kernel: Path
    cpu: str
    cpus: int
    memory_mib: int


@dataclass(frozen=True)
class Lab:
    """One run. Every guest sees the folder `work` as /run/lab."""

    nodes: int
    rails: int
    driver: str
    fold: bool
    machine: Machine
    work: Path

    @property
    def out(self) -> Path:
        """The folder that scripts know as $OUT."""
        return self.work / "out"

    def stage(self, script: bytes, arguments: list[str]) -> None:
        """Fill `work` with everything that the guests boot from."""
        self.out.mkdir()
        (self.work / "sync").mkdir()
        (self.work / "script.sh").write_bytes(script)
        (self.work / "settings.sh").write_text(
            f"NODES={self.nodes} RAILS={self.rails} DRIVER={self.driver} FOLD={int(self.fold)}\n"
            f"KERNEL={shlex.quote(str(self.machine.kernel))}\n"
            f"WORKDIR={shlex.quote(str(Path.cwd()))}\n"
            f"ARGS=({shlex.join(arguments)})\n"
        )
        shutil.copytree(GUEST_FILES, self.work / "guest")
        build_initramfs(self.machine.kernel, GUEST_FILES / "init.sh", self.work / "initrd")

    def run(self, timeout: float) -> bool:
        """Run the guests to their end. Return False on timeout."""
        guests: list[subprocess.Popen[bytes]] = []
        deadline = time.monotonic() + timeout
        try:
            for number, cables in self._cables().items():
                guests.append(self._boot(number, cables))
            while time.monotonic() < deadline:
                ended = [n for n, guest in enumerate(guests, 1) if guest.poll() is not None]
                crashed = any(not (self.work / f"sync/finished.{n}").exists() for n in ended)
                if crashed or len(ended) == len(guests):
                    return True
                time.sleep(0.1)
            return False
        finally:
            for guest in guests:
                guest.kill()
                guest.wait()

    def report(self) -> bool:
        """Print each node's output, and its console if it never ended. Return if all succeeded."""
        statuses = []
        for node in range(1, self.nodes + 1):
            file = self.work / f"sync/status.{node}"
            status = file.read_text().strip() if file.exists() else "none"
            self._print_log(f"node{node}")
            if status == "none":
                self._print_log(f"console{node}")
            print(f"[node{node}] exit status: {status}")
            statuses.append(status)
        return all(status == "0" for status in statuses)

    def _print_log(self, name: str) -> None:
        log = self.out / f"{name}.log"
        if log.exists():
            for line in log.read_text(errors="replace").splitlines():
                print(f"[{name}] {line}")

    def _cables(self) -> dict[int, list[socket.socket]]:
        """Join each guest to guest 1, which holds the switch, once for each rail."""
        guests = range(1, 2 if self.fold else self.nodes + 1)
        cables: dict[int, list[socket.socket]] = {guest: [] for guest in guests}
        for _ in range(self.rails):
            for guest in guests[1:]:
                port, nic = socket.socketpair()
                cables[1].append(port)
                cables[guest].append(nic)
        return cables

    def _boot(self, number: int, cables: list[socket.socket]) -> subprocess.Popen[bytes]:
        machine, share = self.machine, "local,security_model=none"
        options = [
            ("-accel", "tcg"),
            ("-cpu", machine.cpu),
            ("-smp", str(machine.cpus)),
            ("-m", str(machine.memory_mib)),
            ("-display", "none"),
            ("-serial", f"file:{self.out}/console{number}.log"),
            ("-kernel", f"{machine.kernel}/vmlinuz"),
            ("-initrd", f"{self.work}/initrd"),
            ("-append", f"{KERNEL_OPTIONS} guest={number}"),
            ("-virtfs", f"{share},path=/,mount_tag=host,readonly=on,multidevs=remap"),
            ("-virtfs", f"{share},path={self.work},mount_tag=scratch"),
        ]
        fds = [cable.fileno() for cable in cables]
        for fd in fds:
            options.append(("-netdev", f"socket,id=l{fd},fd={fd}"))
            options.append(("-device", f"virtio-net-pci,netdev=l{fd},romfile="))
        qemu = ["qemu-system-x86_64", "-nodefaults", "-no-reboot"]
        qemu += [word for option in options for word in option]
        # setpriv stops the guest even if this launcher is killed outright.
        return subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *qemu], pass_fds=fds, stdin=subprocess.DEVNULL
        )
