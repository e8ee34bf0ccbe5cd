"""Describes the machine that the benchmark runs on."""

import platform
from pathlib import Path


def _processor_field(*names: str) -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        if name.strip() in names:
            return value.strip()
    return ""


def processor() -> str:
    """Returns the processor's name."""
    return _processor_field("model name") or platform.machine()


def features() -> list[str]:
    """Returns the processor's extensions, as Linux names them."""
    return _processor_field("flags", "Features").split()


def saturates_bytes() -> bool:
    """Returns whether the fastest product of bytes adds pairs in 16 bits: x86 without VNNI."""
    return platform.machine() == "x86_64" and not {"avx512_vnni", "avx_vnni"} & set(features())


def last_level_cache_bytes() -> int:
    """Returns 0 where the system does not tell."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 1024 * max((int(size.read_text().strip().rstrip("K")) for size in sizes), default=0)
