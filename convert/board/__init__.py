"""deploy/, and the proof that it works: in the vendor's toolchain, and from outputs that a board gave."""
