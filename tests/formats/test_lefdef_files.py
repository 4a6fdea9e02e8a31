"""LEF and DEF files as other tools write them, and damaged ones."""

import gzip
import lzma
import os
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuflow as gf
from gpuflow.formats.designs.lefdef import lef_file
from gpuflow.pipelines import route_design
from tests import chips
from tests.chips import CELLS, FULL, TECH, TWO, buffer, def_text
from tests.stored.test_released_files import assert_same

pytestmark = pytest.mark.usefixtures("on_the_host")


def test_a_section_whose_first_line_is_lost_is_not_skipped(tmp_path):
    with pytest.raises(gf.InputError, match="END NETS closes no section"):
        chips.read(tmp_path, FULL.replace("\nNETS", "\nHISTORY without its end\nNETS"))


@pytest.mark.parametrize("history", ["HISTORY run #3 ;", 'history of a 12 " wafer;', "HISTORY\n# one\n#two;"])
def test_history_is_free_text(tmp_path, history):
    edited = FULL.replace("TRACKS", f"{history} # TRACKS ;\nTRACKS", 1)
    assert_same(chips.read(tmp_path, edited), chips.read(tmp_path, FULL))


def test_files_come_in_any_order_and_may_be_compressed(tmp_path):
    tech, cells, top = chips.save(tmp_path, FULL)
    (tmp_path / "T.TLEF.gz").write_bytes(gzip.compress(tech.read_bytes()))
    (tmp_path / "top.def.xz").write_bytes(lzma.compress(top.read_bytes()))
    (tmp_path / "placed.txt").write_bytes(top.read_bytes())
    expected = gf.read_design(tech, cells, top)
    assert_same(gf.read_design(tmp_path / "top.def.xz", cells, tmp_path / "T.TLEF.gz"), expected)
    assert_same(gf.read_design(cells, tmp_path / "placed.txt", tech, cells), expected)


DEF_EXTRAS = """HISTORY made by a tool's script ;
PROPERTYDEFINITIONS COMPONENTPIN width REAL ; DESIGN stage STRING "END DESIGN ; # x" ; END PROPERTYDEFINITIONS
ROW r0 core 0 0 N DO 9 BY 1 STEP 1 0 ;
NONDEFAULTRULES 1 ; - wide + LAYER m2 WIDTH 80 ; END NONDEFAULTRULES
FILLS 1 ; - LAYER m3 RECT ( 0 0 ) ( 9000 9000 ) ; END FILLS
FUTURE 1 ; - NETS ; END FUTURE
BEGINEXT "tag" NETS 1 ; END DESIGN ENDEXT
"""
LEF_EXTRAS = """PROPERTYDEFINITIONS LAYER LEF58_TYPE STRING ; MACRO kind STRING ; END PROPERTYDEFINITIONS
SITE core SIZE 1 BY 1 ; END core
SPACING SAMENET m1 m1 0.1 ; END SPACING
VIARULE r GENERATE LAYER m1 ; ENCLOSURE 0 0 ; END r
NONDEFAULTRULE wide LAYER m1 WIDTH 1 ; END m1 VIA big LAYER m1 ; RECT 0 0 1 1 ; END big END wide
"""
RULES = """PROPERTY LEF58_SPACING "
SPACING 9 ; END m1 ; \\" " ;
ACCURRENTDENSITY PEAK FREQUENCY 1 ; WIDTH 7 8 ; TABLEENTRIES 1 2 ; DCCURRENTDENSITY AVERAGE 2 ;
END m"""


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " # a comment ;\r"),
        lambda text: "\ufeff" + text.replace(" ", "\t").rstrip(),
        lambda text: text.replace(" ", "\n"),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace(" ;", ";"),
        lambda text: text.replace(" ;", " ; ;"),
        lambda text: b'# \xa9 "quoted\n' + text.encode(),
        lambda text: re.sub(r"(?m)^([A-Z]+) \d+ ;", r"\1 0 ;", text),
        lambda text: re.sub(r"\( (\d+) (\d+) \)", r"( \1.0 \2.000 )", text),
        lambda text: text.replace("END LIBRARY", ""),
        lambda text: text.replace("COMPONENTS 3", DEF_EXTRAS + "COMPONENTS 3").replace(
            "VIA via23", LEF_EXTRAS + "VIA via23"
        ),
        lambda text: text.replace("END m", RULES),
        lambda text: text.replace("BUF +", 'BUF + SOURCE DIST + HALO 1 2 3 4 + PROPERTY note "+ FIXED ;" +'),
        lambda text: (
            text.replace("ram D[0]", r"ram D\[0\]").replace("PIN D[0]", "PIN D<0>").replace("END D[0]", "END D<0>")
        ),
        lambda text: re.sub(r"(?s)(COMPONENTS 3.*?END COMPONENTS)(.*)(END DESIGN)", r"\2\1\n\3", text),
        lambda text: (
            text
            if "DESIGN" in text
            else re.sub(r"\b(MACRO|LAYER|RECT|END|TYPE ROUTING)\b", lambda m: m[0].title(), text)
        ),
        lambda text: re.sub(r"\+ [A-Z]+|\b(END|NETS|TRACKS X|DO|LAYER|CLOCK|NEW|RECT)\b", lambda m: m[0].lower(), text),
        lambda text: text.replace("MACRO BUF", "LAYER m2 TYPE ROUTING ; END m2\nMACRO BUF"),
    ],
)
def test_files_as_other_tools_write_them(tmp_path, change):
    assert [change(text) for text in (FULL, TECH, CELLS)] != [FULL, TECH, CELLS]
    assert_same(chips.read(tmp_path, change(FULL), tech=change(TECH), cells=change(CELLS)), chips.read(tmp_path, FULL))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("b BUF", "b NAND", "unknown master 'NAND'"),
        ("( b A )", "( b Z )", "unknown pin 'Z': the master BUF has none"),
        ("( b A )", r"( c\[1\] A )", r"unknown instance 'c\[1\]'"),
        ("( PIN n )", "( PIN q )", "unknown pin 'q'"),
        ("( b A )", "( b A", "expected a pin as '( instance pin )'"),
        ("( b A )", "b A", "expected a pin as '( instance pin )'"),
        ("LAYER m4 RECT", "LAYER m9 RECT", "unknown layer 'm9'"),
        ("ROUTED m4", "ROUTED m9", "unknown layer 'm9'"),
        ("+ LAYER m2 (", "+ LAYER M2 (", "unknown layer 'M2'"),
        ("m4 m5 ;\nCOMP", "m4 m6 ;\nCOMP", "unknown layer 'm6'"),
        ("900 ) via23", "900 ) via99", "unknown via 'via99'"),
        ("m4 200", "m4", "expected the width of a special wire"),
        ("( * 9000 )", "( * )", "expected a point"),
        ("+ FIXED ( 6000 6000 ) FN", "+ UNPLACED", "the instance 'ram' is not placed"),
        ("+ FIXED ( 700 700 ) N", "", "the pin 'n' of the design is not placed"),
        ("6000 ) FN", "6000 ) R90", "expected an orientation, but found 'R90'"),
        ("( 6000 6000 )", "( 6000 99999999999 )", "expected a number below"),
        ("- d ( b Y )", "- n ( b Y )", "there is already a net named 'n'"),
        ("- b BUF", "- a BUF", "there is already a component named 'a'"),
        ("- d ( b Y )", "- d\udce9 ( b Y )", "expected a name in UTF-8"),
        ("N ;\n  - ram", "N  - ram", "expected ';' before the next entry"),
        ("LAYER m3 ;\n        RECT -1", "LAYER M3 ;\n        RECT -1", "unknown layer 'M3'"),
        ("RECT 0.05 0.2 0.15 0.4", "RECT 0.05 0.2 0.15", "expected a number"),
        ("END A", "END B", "expected 'A', but found 'B'"),
        ("DATABASE MICRONS 1000 ;\nEND UNITS", "END UNITS DESIGN top ;", "DESIGN belongs in a DEF file"),
    ],
)
def test_bad_input_names_the_file_the_line_and_the_cause(tmp_path, old, new, cause):
    texts = {"top.def": FULL, "tech.lef": TECH, "cells.lef": CELLS}
    name = next(name for name, text in texts.items() if old in text)
    line = texts[name].partition(old)[0].count("\n") + 1
    texts[name] = texts[name].replace(old, new, 1).encode(errors="surrogateescape")
    with pytest.raises(gf.InputError, match=re.escape(f"{name}: line {line}: {cause}")):
        chips.read(tmp_path, texts["top.def"], tech=texts["tech.lef"], cells=texts["cells.lef"])


def test_a_wrong_set_of_files(tmp_path):
    tech, cells, top = chips.save(tmp_path, FULL)
    (tmp_path / "top.guide").write_text(GUIDES)
    for files, cause in [
        ((tech, cells, top, tmp_path / "top.guide"), "top.guide: line 1: 'n' begins no .* or no LEF file"),
        ((cells, top), "top.def: the technology LEF is missing: there is no LAYER of TYPE ROUTING in .*cells.lef"),
        ((top,), "the technology LEF is missing: no LEF file was given"),
        ((tech, cells), "a design needs a DEF file"),
        ((tech, top, "other.def"), "a design has one DEF file"),
        ((top, tmp_path / "gone.lef"), "gone.lef: no such file"),
    ]:
        with pytest.raises(gf.InputError, match=cause):
            gf.read_design(*files)


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    for end in range(0, len(FULL) - 1, 7):
        with pytest.raises(gf.InputError, match=r"top.def: line \d+: .*is it truncated"):
            chips.read(tmp_path, FULL[:end])
    for end in range(CELLS.index("MACRO RAM") + 5, CELLS.index("END RAM") + 6, 7):
        with pytest.raises(gf.InputError, match=r"cells.lef: line \d+: "):
            chips.read(tmp_path, FULL, cells=CELLS[:end])


@pytest.mark.parametrize(("name", "text"), [("tech", TECH), ("cells", CELLS)], ids=["tech", "cells"])
def test_a_missing_semicolon_is_refused_and_loses_no_statement(tmp_path, name, text):
    for found in re.finditer(r"(?<!5\.8 );\n", text):
        line = text.count("\n", 0, found.end())
        with pytest.raises(gf.InputError, match=rf"{name}.lef: line ({line}|{line + 1}): expected ';'"):
            chips.read(tmp_path, FULL, **{name: text[: found.start()] + text[found.start() + 1 :]})


LAYER_RULES = [
    "AREA 0.02",
    "SPACING 0.05 RANGE 1 2",
    "MINIMUMCUT 2\nWIDTH 0.4",
    "MINENCLOSEDAREA 0.3\nWIDTH 0.4",
    "PROTRUSIONWIDTH 0.3 LENGTH 0.6\nWIDTH 1.2",
    "SPACINGTABLE PARALLELRUNLENGTH 0\nWIDTH 0 0.04",
    "SPACINGTABLE INFLUENCE\nWIDTH 1.5 WITHIN 0.5\nSPACING 0.5",
    'PROPERTY LEF58_SPACING "\nSPACING 0.1 ;\nWIDTH 1 ;"',
]


@pytest.mark.parametrize("rule", LAYER_RULES)
def test_a_rule_without_its_semicolon_hides_no_width(tmp_path, rule):
    chips.read(tmp_path, FULL, tech=TECH.replace("  WIDTH", f"{rule} ;\nWIDTH"))
    with pytest.raises(gf.InputError, match=r"tech.lef: line \d+: .*';'"):
        chips.read(tmp_path, FULL, tech=TECH.replace("  WIDTH", f"{rule}\nWIDTH"))


@pytest.mark.parametrize("rule", [rule for rule in LAYER_RULES if "INFLUENCE" not in rule])
def test_a_rule_without_its_semicolon_hides_no_spacing(tmp_path, rule):
    with pytest.raises(gf.InputError, match=r"tech.lef: line \d+: expected ';' before 'SPACING'"):
        chips.read(tmp_path, FULL, tech=TECH.replace("  SPACING", f"{rule}\nSPACING"))


def test_a_macro_that_two_files_define_differently_gets_a_warning(tmp_path):
    (tmp_path / "more.lef").write_text(CELLS.replace("0.4 BY", "0.5 BY"))
    with pytest.warns(UserWarning, match="differ on the macro BUF"):
        gf.read_design(*chips.save(tmp_path, FULL), tmp_path / "more.lef")


def test_a_sweep_reads_its_lef_files_once_and_again_when_they_change(tmp_path, monkeypatch):
    *lefs, _ = chips.save(tmp_path, FULL)
    parsed, parse = [], lef_file._parse
    monkeypatch.setattr(lef_file, "_parse", lambda path: parsed.append(path) or parse(path))
    for x in range(2, 6):
        (tmp_path / f"at{x}.def").write_text(def_text([TWO[0], buffer("b", x, 2)], ["n ( a Y ) ( b A )"]))
    for lef in lefs:
        os.utime(lef, (1, 1))
    rows = route_design.map(tmp_path / "at*.def", *lefs, layers=("m1", "m2")).compute().to_arrow()
    assert (rows["wirelength"].to_pylist(), rows["vias"].to_pylist(), len(parsed)) == ([1, 2, 3, 4], [0] * 4, 2)
    assert route_design(*lefs, tmp_path / "at2.def")["file"][0].as_py().endswith("at2.def")
    lefs[1].write_text(CELLS.replace("BUF", "INV"))
    with pytest.raises(gf.InputError, match="unknown master 'BUF'"):
        route_design(tmp_path / "at2.def", *lefs)


GUIDES = "n ( 0 0 1500 1500 m2 0 0 1500 4500 m2 ) d ( 6000 3000 9000 4500 m3 )"
PIECES = [*';()*+-"#07N', "", "-1", "1e3", "nan", "99999999999", "v2", "m2", "pads"]
PIECES += ["END", "NEW", "DO", "RECT", "POLYGON", "LAYER", "PIN", "VIA"]
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), st.sampled_from(PIECES)), min_size=1, max_size=3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("damaged", range(4))
def test_damaged_files_give_sound_guides_or_an_input_error(tmp_path, damaged):
    @settings(max_examples=int(os.environ.get("GPUFLOW_FUZZ", "100")))
    @given(EDITS)
    def check(edits):
        texts = [FULL, TECH, CELLS, GUIDES]
        words = texts[damaged].split()
        for place, removed, piece in edits:
            words[place % len(words) : place % len(words) + removed] = [piece]
        texts[damaged] = " ".join(words)
        (tmp_path / "old.guide").write_text(texts[3])
        with suppress(gf.InputError):
            design = chips.read(tmp_path, texts[0], tech=texts[1], cells=texts[2])
            if design.capacity.size < 10_000:
                gf.verify(design, gf.route(design, start=tmp_path / "old.guide" if damaged == 3 else None, effort=0))

    check()
