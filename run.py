"""Set up a virtual environment and run one of the project's tasks.

python run.py demo [FILE.h5mu]   both jobs on simulated data, or the fitting one on your file
python run.py test [PYTEST ARGS] lint, types and tests
python run.py bench [SUITE ...]  benchmarks (`bench --help` lists them)
python run.py docs               the manual, into docs/_build/html
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EXTRAS = {"demo": "", "test": "[test]", "bench": "[dask]", "docs": "[docs]"}


def python(*args: object, cwd: Path | None = ROOT) -> None:
    """Run the environment's Python, and stop if it fails."""
    if code := subprocess.call([str(PYTHON), *map(str, args)], cwd=cwd):
        sys.exit(code)


def set_up(task: str) -> None:
    """Install what the task needs, unless the requirements are as they were last time."""
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
        # The pip that comes with an older Python takes twice as long to choose the versions.
        python("-m", "pip", "install", "--quiet", "pip>=25")
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / f"{task}-{hashlib.sha256(wanted).hexdigest()[:16]}.installed"
    if not stamp.exists():
        print("Installing into .venv; the first time takes a few minutes.", flush=True)
        # Most installed files are never imported. Python compiles the others on first use.
        options = ["--quiet", "--no-compile", "-c", "constraints.txt"]
        python("-m", "pip", "install", *options, "-e", f".{EXTRAS[task]}")
        stamp.touch()


def test(args: list[str]) -> None:
    """Lint, then check types while the tests run. A failure of either fails the task."""
    python("-m", "ruff", "check", ".")
    python("-m", "ruff", "format", "--check", ".")
    with tempfile.TemporaryFile() as report:
        mypy = subprocess.Popen([PYTHON, "-m", "mypy"], cwd=ROOT, stdout=report, stderr=report)
        try:
            python("-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal", *args)
        finally:
            mypy.wait()
            report.seek(0)
            sys.stdout.buffer.write(b"mypy: " + report.read())
    sys.exit(mypy.returncode)


def main() -> None:
    """Run the task named on the command line."""
    task, *args = sys.argv[1:] or [""]
    if task not in EXTRAS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("muweave needs Python 3.11 or later.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile its imports anew
    set_up(task)
    if task == "demo":
        python(ROOT / "tutorials" / "demo.py", *args, cwd=None)
    elif task == "test":
        test(args)
    elif task == "bench":
        python("-m", "benchmarks", *args)
    else:
        python("-m", "sphinx", "-W", "--keep-going", "-b", "html", "docs", "docs/_build/html", *args)


if __name__ == "__main__":
    main()
