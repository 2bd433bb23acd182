"""The GPUs that Linux's kernel shows, whatever is installed to use them."""

from pathlib import Path

ROOT = Path("/")

NVIDIA = "NVIDIA"
_VENDORS = {"0x10de": NVIDIA, "0x1002": "AMD", "0x8086": "Intel"}


def gpu_vendors() -> list[str]:
    """A server's display chip has no render node, and a container sees nodes in /sys that it was not given."""
    vendors = []
    for node in sorted(ROOT.glob("sys/class/drm/renderD*")):
        try:
            code = (node / "device/vendor").read_text("ascii").strip()
        except OSError:
            continue
        if code in _VENDORS and (ROOT / "dev/dri" / node.name).exists():
            vendors.append(_VENDORS[code])
    return vendors


def is_jetson() -> bool:
    return (ROOT / "etc/nv_tegra_release").exists()
