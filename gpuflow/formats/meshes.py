"""Mesh files, through meshio."""

import io
import re
import shutil
from pathlib import Path
from typing import IO, Any

from gpuflow.errors import InputError
from gpuflow.formats.extras import import_extra, refusals_of

# Each format is named after its suffix, and has its module in meshio.
FORMATS = {"msh": "gmsh", "vtu": "vtu", "vtk": "vtk", "inp": "abaqus", "obj": "obj", "stl": "stl"}
_TAIL_BYTES = 1 << 12


def format_of(head: bytes, suffix: str) -> str | None:
    """The mesh format of a file that starts with `head`, if it has one."""
    if head.startswith(b"$MeshFor"):
        return "msh"
    if suffix == ".inp":  # Many programs call their input that.
        return "inp" if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"*") else None
    return suffix[1:] if suffix[1:] in FORMATS else None


def read(file: IO[bytes], head: bytes, format: str) -> Any:
    """The `meshio.Mesh` in an open file, of which `head` has been read."""
    import tempfile

    # Unlike `meshio.read`, the readers of its modules raise an error and do not end the process.
    reader = getattr(import_extra("meshio", "mesh"), FORMATS[format]).read
    if format == "inp":
        with refusals_of("meshio"):
            return _checked(reader(io.StringIO(_one_part(head + file.read()))))
    with tempfile.TemporaryDirectory() as folder:  # They take only the names of plain local files.
        with open(copy := Path(folder, f"mesh.{format}"), "w+b") as target:
            target.write(head)
            shutil.copyfileobj(file, target)
            target.seek(max(target.tell() - _TAIL_BYTES, 0))
            # meshio would take the last numbers of a line that was cut for the nodes of an element.
            if format == "msh" and not re.search(rb"\$End\w+\s*$", target.read()):
                raise InputError(
                    "the file is truncated or not Gmsh's: it does not end with a line such as $EndElements"
                )
        with refusals_of("meshio"):
            return _checked(reader(str(copy)))


def _one_part(content: bytes) -> str:
    """An Abaqus file as meshio reads it right: it ends a list at a comment, and keeps only the last list of nodes."""
    lines = [line for line in content.decode("utf-8-sig", "replace").splitlines() if not line.startswith("**")]
    keywords = [re.split(r"\s*(?:,|$)", line.upper())[0] for line in lines if line.startswith("*")]
    if keywords.count("*NODE") > 1 or keywords.count("*INSTANCE") > 1 or "*INCLUDE" in keywords:
        raise InputError("an Abaqus file is read only if it has one *NODE list, at most one instance, and no *INCLUDE")
    return "\n".join(lines)


def _checked(mesh: Any) -> Any:
    if mesh.points.ndim != 2:
        raise InputError("the mesh has no nodes")
    return mesh
