"""Another system's Python, from conda-forge, set up in a folder and run on Linux on x86-64."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
VERSION = "3.11"  # later ones abort under Wine 8.0
PACKAGES = [
    *("pip", "pytest", "colorama", "numpy", "cffi", "safetensors", "tqdm"),
    *("tokenizers<1", "huggingface_hub", "starlette", "uvicorn", "msgspec", "prometheus_client"),
]


class Guest:
    conda_platform: str
    wheel_tags: tuple
    site_packages: str
    programs: tuple  # that the host must have
    left_out = ()  # tests that it cannot run

    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "python"
        self.environment = {**os.environ}
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):  # compiling is slow in a guest
            self.environment.pop(name, None)

    def run(self, *command, **options):
        subprocess.run(
            command, env=self.environment, stdin=subprocess.DEVNULL, check=True, **options
        )

    def python(self, *arguments, **options):
        self.run(*self.interpreter, *arguments, **options)

    def __enter__(self):
        for program in ("micromamba", *self.programs):
            if not shutil.which(program):
                sys.exit(f"{program} is missing: see docs/platforms.md")
        receipt = self.folder / "packages.txt"
        if not receipt.exists() or receipt.read_text("utf-8").split() != PACKAGES:
            self.set_up()
            receipt.write_text("\n".join(PACKAGES), "utf-8")
        return self

    def __exit__(self, *_):
        pass

    def set_up(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.run(
            *("micromamba", "create", "--yes", "--quiet", "--prefix", self.prefix),
            *("--override-channels", "--channel", "conda-forge"),
            *("--platform", self.conda_platform, f"python={VERSION}"),
        )
        self.run(
            *(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--upgrade"),
            *("--only-binary=:all:", "--python-version", VERSION),
            *(f"--platform={tag}" for tag in self.wheel_tags),
            *("--target", self.prefix / self.site_packages, *PACKAGES),
        )

    def install(self, wheel):
        """With its own pip, which checks the wheel's tag and makes the command."""
        options = ("--quiet", "--no-index", "--no-deps", "--no-compile", "--force-reinstall")
        self.python(
            "-m", "pip", "--isolated", "install", "--no-warn-script-location", *options, wheel
        )


class Windows(Guest):
    conda_platform = "win-64"
    wheel_tags = ("win_amd64",)
    site_packages = "Lib/site-packages"
    programs = ("wine", "wineserver")

    def __init__(self, folder):
        super().__init__(folder)
        self.launcher = ("wine",)
        self.interpreter = (*self.launcher, self.prefix / "python.exe")
        # It has a link to /, which setuptools would follow in search of packages but for the dot.
        self.drives = folder / ".wine"
        self.environment.update(
            WINEPREFIX=str(self.drives),
            WINEDEBUG="-all",
            # Microsoft's C runtime, which comes with that Python; no .NET, browser or debugger.
            WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
            LC_ALL="C.UTF-8",  # of file names. Python still gets the code page 1252.
            HF_HUB_DISABLE_SYMLINKS="1",  # Wine says that it made a link, and makes none
            HF_HUB_ETAG_TIMEOUT="300",  # the host may name one too long for a socket of Windows
        )

    def run(self, *command, **options):
        """Through a pipe, since Python under Wine cannot start on every kind of stream."""
        with subprocess.Popen(
            command,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **options,
        ) as process:
            for line in process.stdout:
                print(line.decode(errors="replace").rstrip(), flush=True)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)

    def set_up(self):
        super().set_up()
        shutil.rmtree(self.prefix / "lib", ignore_errors=True)  # it would hide Lib
        self.run("wine", "winecfg", "-v", "win10")
        library = self.drives / "drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            zig = (sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu")
            self.run(*zig, "-shared", "-s", HERE / "process_prng.c", "-ladvapi32", "-o", library)

    def __enter__(self):
        """Starts Wine's services now, or each program would, and they would hold its pipe open."""
        super().__enter__()
        unheard = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        for command in (["wineserver", "--persistent=120"], ["wine", "wineboot"]):
            subprocess.run(command, env=self.environment, **unheard)
        return self

    def __exit__(self, *_):
        subprocess.run(["wineserver", "--kill"], env=self.environment, check=False)


class Aarch64(Guest):
    conda_platform = "linux-aarch64"
    wheel_tags = ("manylinux_2_28_aarch64", "manylinux2014_aarch64")
    site_packages = f"lib/python{VERSION}/site-packages"
    programs = ("qemu-aarch64", "aarch64-linux-gnu-gcc")
    # qemu 7.2 may abort when the child of any threaded program starts a thread.
    left_out = ("tests/test_processes.py::test_a_child_of_a_fork_runs_and_trains",)

    def __init__(self, folder):
        super().__init__(folder)
        self.launcher = ("qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu")
        self.interpreter = (self.prefix / "bin" / "emulated-python",)

    def set_up(self):
        """A script that passes for the interpreter, so that its children are emulated too."""
        super().set_up()
        (script,) = self.interpreter
        real = shlex.quote(str(script.with_name(f"python{VERSION}")))
        command = f'{shlex.join(self.launcher)} -0 "$0" {real} "$@"'
        script.write_text(f"#!/bin/sh\nexec {command}\n", "utf-8")
        script.chmod(0o755)
