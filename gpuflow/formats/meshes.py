"""Mesh files, through meshio, with guards against the files that it misreads."""

import io
import re
from pathlib import Path
from typing import IO, Any

import numpy as np

from gpuflow.errors import InputError
from gpuflow.formats.extras import import_extra, refusals_of

# Each format is named after its suffix, and has its module in meshio.
FORMATS = {"msh": "gmsh", "vtu": "vtu", "vtk": "vtk", "inp": "abaqus", "obj": "obj", "stl": "stl"}
_TAIL_BYTES = 1 << 12
_CELL_COUNTS = {"vtu": rb"""NumberOfCells\s*=\s*["']\s*(\d+)""", "vtk": rb"\nCELL_TYPES +(\d+)"}
# The Abaqus keywords that add nodes or elements which the file does not list.
_UNLISTED = ("*INCLUDE", "*NGEN", "*NFILL", "*NCOPY", "*ELGEN", "*ELCOPY")


def format_of(head: bytes, suffix: str) -> str | None:
    """The mesh format of a file that starts with `head`, if it has one."""
    if head.startswith(b"$MeshFor"):
        return "msh"
    if suffix == ".inp":  # Many programs call their input that.
        return "inp" if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"*") else None
    return suffix[1:] if suffix[1:] in FORMATS else None


def read_cells(file: IO[bytes], head: bytes, format: str) -> tuple[int, list[Any]]:
    """The number of nodes, and the cells as `Graph.from_cells` takes them."""
    mesh = read(content := head + file.read(), format)
    if format in _CELL_COUNTS:
        promised, found = sum(map(int, re.findall(_CELL_COUNTS[format], content))), sum(map(len, mesh.cells))
        if found < promised:
            raise InputError(
                f"meshio reads {found:,} of the {promised:,} cells: it skips some types, and all pieces but the last"
            )
    return len(mesh.points), mesh.cells


def read(content: bytes, format: str) -> Any:
    """A `meshio.Mesh`."""
    import tempfile

    # Unlike `meshio.read`, the readers of its modules raise an error and do not end the process.
    reader = getattr(import_extra("meshio", "mesh"), FORMATS[format]).read
    # meshio would take the last numbers of a line that was cut for the nodes of an element.
    if format == "msh" and not re.search(rb"\$End\w+\s*$", content[-_TAIL_BYTES:]):
        raise InputError("the file is truncated or not Gmsh's: it does not end with a line such as $EndElements")
    if format in ("inp", "obj"):
        text = (_abaqus_part if format == "inp" else _obj_geometry)(content.decode("utf-8-sig", "replace"))
        with refusals_of("meshio"):
            mesh = reader(io.StringIO(text, newline=None))
    else:
        with tempfile.TemporaryDirectory() as folder:  # These take only the names of plain local files.
            (copy := Path(folder, f"mesh.{format}")).write_bytes(content)
            with refusals_of("meshio"), np.errstate(over="ignore"):  # Its test for binary STL overflows on text.
                mesh = reader(str(copy))
    if mesh.points.ndim != 2:
        raise InputError("the mesh has no nodes")
    return mesh


def _abaqus_part(text: str) -> str:
    """meshio ends a list at a comment, knows only upper-case element types, and keeps only the last list of nodes."""
    lines = [line for line in text.upper().splitlines() if not line.startswith("**")]
    headings = [line for line in lines if line.startswith("*")]
    keywords = [line.partition(",")[0].strip() for line in headings]
    if keywords.count("*NODE") > 1 or keywords.count("*INSTANCE") > 1:
        raise InputError("an Abaqus file is read only if it has one *NODE list, and at most one instance")
    for line in headings:
        if line.startswith(_UNLISTED) or re.match(r"\*(NODE|ELEMENT)\s*,.*\bINPUT\s*=", line):
            raise InputError(f"an Abaqus file is read only if it lists its nodes and elements, but it has {line!r}")
    return "\n".join(lines)


def _obj_geometry(text: str) -> str:
    """Normals and texture coordinates belong to the corners of faces, but meshio gives them to the vertices."""
    return re.sub(r"\n[ \t]*v[nt][ \t].*", "", "\n" + text) if re.search(r"\n[ \t]*f[ \t]", text) else text
