"""Check that a wheel holds every tracked file of the package, and nothing else."""

import subprocess
import sys
import zipfile
from pathlib import Path

FOLDERS = ("gpuflow", "kernels", "pipelines", "stages")

tracked = subprocess.run(["git", "ls-files", *FOLDERS], capture_output=True, text=True, check=True).stdout.split()
expected = {f"gpuflow/{name.removeprefix('gpuflow/')}" for name in tracked if not Path(name).is_symlink()}
packed = {name for name in zipfile.ZipFile(sys.argv[1]).namelist() if ".dist-info/" not in name}
if expected != packed:
    sys.exit(f"the wheel lacks {sorted(expected - packed)} and should not hold {sorted(packed - expected)}")
