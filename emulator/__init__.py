"""Adapts ministack, at the version pinned in layers/requirements, to carry emaos.

It runs in the functions' own Python as `emaos_emulator`, and imports nothing from emaos. Each
module replaces a few of ministack's internals through `patching.around`.
"""
