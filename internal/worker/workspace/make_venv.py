"""Make a virtual environment over the packages that this Python can import."""

import importlib.util
import shlex
import site
import sys
import venv
from pathlib import Path

# Runs at every start of the new environment's Python. It is read after the
# side's own .pth files, so the finders of the side's editable installs are in
# place, and moving the path finder behind them lets them win over a copy that
# is installed outside. The outer folders are added by hand because
# system_site_packages sees through an outer virtual environment.
PTH = (
    "import sys, site, importlib.machinery as m; "
    "hasattr(sys, '_magpie') or ("
    "setattr(sys, '_magpie', True), "
    "sys.meta_path.remove(m.PathFinder), "
    "sys.meta_path.append(m.PathFinder), "
    "list(map(site.addsitedir, {outer!r})))\n"
)


def main(folder: Path) -> None:
    # Borrowing the outer pip saves seconds, and works without ensurepip.
    borrow_pip = importlib.util.find_spec("pip") is not None
    venv.create(
        folder, system_site_packages=True, symlinks=True, with_pip=not borrow_pip
    )

    outer = site.getsitepackages() if sys.prefix != sys.base_prefix else []
    for packages in folder.glob("lib/*/site-packages"):
        (packages / "zz-magpie.pth").write_text(PTH.format(outer=outer))

    # The outer environment's own scripts would start the outer Python.
    python = shlex.quote(str(folder / "bin" / "python"))
    for name, module in (("pip", "pip"), ("pip3", "pip"), ("pytest", "pytest")):
        script = folder / "bin" / name
        if not script.exists():
            script.write_text(f'#!/bin/sh\nexec {python} -m {module} "$@"\n')
            script.chmod(0o755)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
