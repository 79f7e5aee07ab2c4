"""An emulated x86 host on which KVM works, for machines on which it does not."""
