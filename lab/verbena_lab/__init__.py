"""The lab: stock Linux guests under QEMU, joined by Verbena devices."""
