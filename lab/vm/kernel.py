"""Debian's kernel, cut down to what the lab uses and cached. Nothing is installed."""

import fcntl
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdma-vm"
MODULE_FOLDERS = (
    "arch/x86/crypto",
    "crypto",
    "drivers/infiniband/core",
    "drivers/infiniband/sw",
    "drivers/net/bonding",
    "drivers/net/wireguard",
    "drivers/virtio",
    "fs/9p",
    "fs/configfs",
    "fs/fscache",
    "fs/netfs",
    "fs/overlayfs",
    "lib",
    "net",
)
NET_DRIVERS = ("dummy", "ifb", "macvlan", "net_failover", "tun", "veth", "virtio_net", "vrf")
BOOT_MODULES = ("virtio_pci", "virtio_net", "9pnet_virtio", "9p", "overlay")


def prepare(package: str, *, siw: bool) -> Path:
    """Return the folder that holds `vmlinuz` and `lib/modules`, filling it on first use."""
    CACHE.mkdir(parents=True, exist_ok=True)
    kernel = CACHE.resolve() / package
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kernel.exists():
            _fetch(package, kernel)
        if siw and not any(kernel.rglob("siw.ko")):
            _build_siw(kernel)
    return kernel


def build_initramfs(kernel: Path, init: Path, target: Path) -> None:
    """Pack busybox, `init` and the modules that reach the host's files, numbered in load order."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        root = Path(folder)
        (root / "mod").mkdir()
        shutil.copy(shutil.which("busybox") or "/bin/busybox", root / "busybox")
        shutil.copy(init, root / "init")
        plan = _run("modprobe", "-d", kernel, "-S", _modules(kernel).name, "-aD", *BOOT_MODULES)
        files = dict.fromkeys(re.findall(r"^insmod (.+\.ko)", plan, re.MULTILINE))
        for order, file in enumerate(files):
            shutil.copy(file, root / "mod" / f"{order:02}.ko")
        names = "\n".join(str(file.relative_to(root)) for file in sorted(root.rglob("*")))
        _run("cpio", "--quiet", "-o", "-H", "newc", "-O", target, stdin=names, cwd=root)


def _fetch(package: str, target: Path) -> None:
    """Keep the kernel image and the modules the lab can use, uncompressed."""
    package = (_dependencies(package, "image") or [package])[0]  # follow a meta-package
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        full, kept = Path(folder, "full"), Path(folder, "kept")
        _unpack([package, *_dependencies(package, "base|binary|modules")], full)
        source = next(full.glob("**/lib/modules/*"))
        tree = source / "kernel"
        files = list(source.glob("modules.*"))
        files += [file for name in MODULE_FOLDERS for file in (tree / name).rglob("*.ko*")]
        files += [file for name in NET_DRIVERS for file in tree.glob(f"drivers/net/{name}.ko*")]
        for file in files:
            data = file.read_bytes()
            copy = kept / "lib/modules" / source.name / file.relative_to(source)
            if file.suffix == ".xz":
                data, copy = lzma.decompress(data), copy.with_suffix("")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
        shutil.copy(next(full.rglob("vmlinuz*")), kept / "vmlinuz")
        _run("depmod", "-b", kept, source.name)
        kept.rename(target)


def _build_siw(kernel: Path) -> None:
    """Debian leaves siw out of its kernels, so build it from Debian's kernel source."""
    modules = _modules(kernel)
    headers = f"linux-headers-{modules.name}"
    source = "linux-source-" + ".".join(modules.name.split(".")[:2])
    siw = f"{source}/drivers/infiniband/sw/siw"
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        _unpack([headers, source, *_dependencies(headers, "headers|kbuild")], Path(folder))
        src = Path(folder, "usr/src")
        _run("tar", "-xf", f"{source}.tar.xz", "--occurrence", siw, cwd=src)
        common = next(src.glob("linux-headers-*-common"))
        folders = (f"O={src / headers}", f"M={src / siw}")
        config = ("CONFIG_RDMA_SIW=m", "CONFIG_DEBUG_INFO_BTF_MODULES=")
        _run("make", "-s", "-j2", "-C", common, *folders, *config, "modules")
        _run("strip", "--strip-debug", "-o", modules / "siw.ko", src / siw / "siw.ko")
    _run("depmod", "-b", kernel, modules.name)


def _modules(kernel: Path) -> Path:
    return next((kernel / "lib/modules").iterdir())


def _dependencies(package: str, kinds: str) -> list[str]:
    return re.findall(rf"Depends: (linux-(?:{kinds})-\S+)", _run("apt-cache", "depends", package))


def _unpack(packages: list[str], target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        downloads = Path(folder)
        _run(
            "apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", *packages, cwd=downloads
        )
        for deb in downloads.glob("*.deb"):
            _run("dpkg", "-x", deb, target)


def _run(*command: str | Path, cwd: Path | None = None, stdin: str | None = None) -> str:
    return subprocess.check_output(command, text=True, cwd=cwd, input=stdin)
