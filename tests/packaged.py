"""Installs from the checkout, from a git URL and from the sdist alone, and runs each elsewhere."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SMOKE = """
import ctypes, pathlib, sys, sequenceprocessing as sp
package = pathlib.Path(sp.__file__).resolve().parent
assert pathlib.Path(sys.prefix).resolve() in package.parents and (package / "py.typed").exists()
native = ctypes.CDLL(str(next(package.glob("_native*.so"))))
assert hasattr(native, "PyInit__native")
assert not any(hasattr(native, name) for name in open(sys.argv[1]).read().split())
sp.Tagger().fit([["to", "oslo"]] * 99, [["O", "B-to"]] * 99).save("model")
"""

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)

    def run(*command, **options):
        return subprocess.run(command, cwd=folder, check=True, text=True, **options)

    run(sys.executable, "-m", "venv", "tools")
    run(folder / "tools/bin/pip", "install", "--quiet", "build")
    run(
        folder / "tools/bin/python",
        "-m",
        "build",
        "--sdist",
        "--outdir",
        folder,
        ROOT,
        stdout=subprocess.DEVNULL,
    )
    sources = {
        "checkout": ROOT,
        "git": f"git+{ROOT.as_uri()}",
        "sdist": next(folder.glob("*.tar.gz")),
    }
    for kind, source in sources.items():
        scripts = folder / kind / "bin"
        run(sys.executable, "-m", "venv", kind)
        run(
            scripts / "pip",
            "wheel",
            "--quiet",
            "--no-deps",
            "--no-cache-dir",
            "--wheel-dir",
            kind,
            source,
        )
        (wheel,) = (folder / kind).glob("*abi3*.whl")
        assert wheel.stat().st_size < 2_000_000
        run(scripts / "pip", "install", "--quiet", wheel)
        run(scripts / "python", "-I", "-c", SMOKE, ROOT / "tests" / "public_c.txt")
        tagged = run(
            scripts / "sequenceprocessing",
            "tag",
            "model",
            input="to oslo\n",
            stdout=subprocess.PIPE,
        )
        assert tagged.stdout == "to/O oslo/B-to\n"
        print(f"{kind}: installs and runs; the wheel has {wheel.stat().st_size:,} bytes")
