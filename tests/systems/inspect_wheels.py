"""Checks what can be known of a wheel without running it.

python tests/systems/inspect_wheels.py WHEEL ...
"""

import hashlib
import re
import struct
import sys
import zipfile
from collections import Counter
from pathlib import Path

import abi3info
import capstone
import lief
from abi3info.models import PyVersion

ROOT = Path(__file__).resolve().parents[2]
ENTRY = "PyInit__native"
STABLE_ABI = {
    entry.symbol.name
    for entry in (*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values())
    if entry.added <= PyVersion(3, 9)
}


def expect(found, expected, what):
    assert found == expected, f"{what}: expected {expected}, got {found}"


def check_python_imports(names):
    assert "PyImport_ImportModule" in names
    expect(set(names) - STABLE_ABI, set(), "imports beyond the stable ABI of Python 3.9")


def check_windows(module, tag):
    binary = lief.PE.parse(module)
    expect(binary.header.machine.name, "AMD64", "the machine")
    expect([entry.name for entry in binary.get_export().entries], [ENTRY], "exports")
    imports = {own.name.lower(): [entry.name for entry in own.entries] for own in binary.imports}
    check_python_imports(imports.pop("python3.dll"))
    others = {name for name in imports if not name.startswith("api-ms-win-crt-")}
    expect(others, {"kernel32.dll"}, "libraries beside Python and the C runtime")
    return bytes(binary.get_section(".text").content)


def check_signature(module, signature):
    """An ad hoc one: a SHA-256 of each page before it. Apple's ARM chips run nothing without."""
    blobs = bytes(signature.content)
    magic, _, _, kind, offset = struct.unpack_from(">5I", blobs)
    expect((magic, kind), (0xFADE0CC0, 0), "a signature that starts with its code directory")
    flags, first, pages, end, size, hash_kind, page_bits = struct.unpack_from(
        ">12x2I8x2I2BxB", blobs, offset
    )
    expect((flags & 2, hash_kind, end), (2, 2, signature.data_offset), "ad hoc, SHA-256, its end")
    signed, page = module[:end], 1 << page_bits
    hashes = b"".join(hashlib.sha256(signed[i : i + page]).digest() for i in range(0, end, page))
    assert blobs[offset + first :][: pages * size] == hashes, "the signature does not match"


def check_macos(module, tag):
    _, major, minor, machine = tag.split("_", 3)
    binary = lief.MachO.parse(module).at(0)
    expect(binary.header.cpu_type.name.lower(), machine, "the machine")
    expect(list(binary.build_version.minos[:2]), [int(major), int(minor)], "the oldest macOS")
    loaded = [own.name for own in binary.libraries if own.command.name != "ID_DYLIB"]
    expect(loaded, ["/usr/lib/libSystem.B.dylib"], "libraries")
    # Zig's linker cannot hide the public names. On macOS a library still calls only its own.
    exports = {own.name[1:] for own in binary.exported_symbols if not own.name.startswith("__")}
    public = (ROOT / "tests" / "public_c.txt").read_text("utf-8").split()
    expect(exports - set(public), {ENTRY}, "exports beside the public names")
    # What the linker did not find in libSystem it left to be looked up in the process.
    check_python_imports({own.symbol.name[1:] for own in binary.bindings if not own.has_library})
    if machine == "arm64":
        check_signature(module, binary.code_signature)
    return bytes(binary.get_section("__text").content)


def check_linux(module, tag):
    family, major, minor, machine = tag.split("_", 3)
    binary = lief.ELF.parse(module)
    expect(binary.header.machine_type.name.lower(), machine, "the machine")
    expect({own.name for own in binary.exported_symbols}, {ENTRY}, "exports")
    imports = [
        own for own in binary.dynamic_symbols if not own.shndx and own.binding.name == "GLOBAL"
    ]
    check_python_imports({own.name for own in imports if re.match("_?Py", own.name)})
    if family == "musllinux":
        expect(binary.libraries, ["libc.so"], "libraries")
    else:
        allowed = {"libc.so.6", "libm.so.6", "libpthread.so.0", "ld-linux-aarch64.so.1"}
        expect(set(binary.libraries) - allowed, set(), "further libraries")
        versions = {str(own.symbol_version) for own in imports if own.name not in STABLE_ABI}
        expect({own.split("(")[0] for own in versions}, {f"GLIBC_{major}.{minor}"}, "versions")
    return bytes(binary.get_section(".text").content)


def check_kernels(module, code, tag):
    """The vector instructions are there, and so are the kernels that a compiler may leave out."""
    if tag.endswith(("arm64", "aarch64")):
        reader = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
        instructions, tiles = [("fmla", "v"), ("sdot", "v")], ["neon sdot"]
    else:
        reader = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        instructions = [("mulps", "x"), ("vfmadd231ps", "y"), ("vfmadd231ps", "z")]
        tiles = ["avx2 vnni", "avx512 vnni", "avx512 bf16"]
    reader.skipdata = True
    counts = Counter((name, rest[:1]) for _, _, name, rest in reader.disasm_lite(code, 0))
    expect([own for own in instructions if counts[own] < 20], [], "instructions that it lacks")
    expect([own for own in tiles if f"{own}\0".encode() not in module], [], "kernels that it lacks")


def check(wheel):
    (tag,) = re.findall(r"-cp39-abi3-(\w+)\.whl$", wheel.name)
    assert wheel.stat().st_size < 2_000_000
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    (facts,) = (files[name].decode() for name in files if name.endswith("/WHEEL"))
    expect(re.findall(r"Tag: (\S+)", facts), [f"cp39-abi3-{tag}"], "tags")
    expect([name for name in files if bytes(ROOT) + b"/" in files[name]], [], "build paths in")
    native = "sequenceprocessing/_native" + (".pyd" if tag.startswith("win") else ".abi3.so")
    expect([name for name in files if "/_native" in name], [native], "native files")
    module = files[native]
    check_module = {"win": check_windows, "macosx": check_macos}.get(tag.split("_")[0], check_linux)
    check_kernels(module, check_module(module, tag), tag)
    print(f"{wheel.name}: {wheel.stat().st_size:,} bytes; its tag, symbols and kernels are right")


if __name__ == "__main__":
    lief.logging.disable()  # it remarks on empty tables
    for name in sys.argv[1:]:
        check(Path(name))
