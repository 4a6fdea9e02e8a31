"""The ways in which people save a text file."""

import gpuflow as gf

HABITS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text[:-1],
    "tabs": lambda text: text.replace(" ", "\t"),
    "runs of blanks": lambda text: "  " + text.replace(" ", " \t ").replace("\n", " \n "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "blank lines at the end": lambda text: text + "\n\t\n",
}


def read(folder, name, content, **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return gf.read_graph(folder / name, **options)
