"""The text of Office files."""

import zipfile
from html import escape
from random import Random

import pytest

from skill_creator.common.snapshots import File, load_file, text_file
from skill_creator.tasks import documents
from skill_creator.tasks.documents import read_document


def links(*targets):
    each = (
        f'<Relationship Id="r{n}" Type="x/{kind}" Target="{target}"/>'
        for n, (kind, target) in enumerate(targets)
    )
    return f"<Relationships>{''.join(each)}</Relationships>"


def office(path, main, linked=(), method=zipfile.ZIP_DEFLATED, **others):
    """`linked` has the kind and the XML of each part that the main one links to, as r0, r1..."""
    parts = {
        "_rels/.rels": links(("officeDocument", "/a/main.xml")),
        "a/main.xml": main,
        "a/_rels/main.xml.rels": links(*((kind, f"{n}.xml") for n, (kind, _) in enumerate(linked))),
        **{f"a/{n}.xml": xml for n, (_, xml) in enumerate(linked)},
        **others,
    }
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return load_file(path, path.name)


def said(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def word(path, body, linked=(), **more):
    return office(path, f"<w:document><w:body>{body}</w:body></w:document>", linked, **more)


def workbook(path, rows, strings=(), settings="", code="General"):
    shared = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
    styles = (
        f'<styleSheet><numFmts><numFmt numFmtId="164" formatCode="{escape(code)}"/></numFmts>'
        '<cellXfs><xf/><xf numFmtId="164"/><xf numFmtId="14"/></cellXfs></styleSheet>'
    )
    linked = [
        ("worksheet", f"<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ("sharedStrings", f"<sst>{shared}</sst>"),
        ("styles", styles),
    ]
    main = f'<workbook>{settings}<sheets><sheet name="Bills" r:id="r0"/></sheets></workbook>'
    return office(path, main, linked)


def test_a_word_file_keeps_its_structure(tmp_path):
    item = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="{}"/></w:numPr>'.format
    body = (
        said("Costs", '<w:pStyle w:val="berschrift2"/>')
        + "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>To</w:t><w:t>tal</w:t><w:tab/>"
        + '</w:r><w:del><w:t>140</w:t></w:del><w:t>150</w:t><w:footnoteReference w:id="2"/></w:p>'
        + said("one", item(1))
        + said("two", item(1))
        + said("dot", item(2))
        + f'<w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>{said("a|b")}</w:tc>'
        + f"<w:tc>{said('c')}{said('d')}</w:tc></w:tr></w:tbl>"
    )
    style = '<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>'
    numbering = (
        '<w:abstractNum w:abstractNumId="7"><w:lvl w:ilvl="0"><w:numFmt w:val="decimal"/></w:lvl>'
        '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>'
    )
    linked = [
        ("styles", f"<w:styles>{style}</w:styles>"),
        ("numbering", f"<w:numbering>{numbering}</w:numbering>"),
        ("footer", f"<w:ftr>{said('Draft')}</w:ftr>"),
        ("footnotes", f'<w:all><w:footnote w:id="2">{said("Net")}</w:footnote></w:all>'),
    ]
    assert read_document(word(tmp_path / "a.DOCX", body, linked)).text.split("\n\n") == [
        "## Costs",
        "Total\t150[footnote 2]",
        "1. one",
        "2. two",
        "- dot",
        "| a\\|b |  | c<br>d |",
        "## [page footer]",
        "Draft",
        "## [footnote 2]",
        "Net",
    ]


def test_slides_come_in_the_order_in_which_they_are_shown(tmp_path):
    def slide(text, role):
        shape = f'<sp><nvSpPr><nvPr><ph type="{role}"/></nvPr></nvSpPr><p><t>{text}</t></p></sp>'
        return f"<sld><cSld><spTree>{shape}</spTree></cSld></sld>"

    order = '<sldId id="1" r:id="r1"/><sldId id="2" r:id="r0"/>'
    file = office(
        tmp_path / "a.pptx",
        f"<presentation><sldIdLst>{order}</sldIdLst></presentation>",
        [("slide", slide("End", "body")), ("slide", slide("Start", "title"))],
        **{"a/_rels/1.xml.rels": links(("notesSlide", "../n.xml")), "n.xml": slide("Hi", "body")},
    )
    expected = ["# Slide 1", "## Start", "### [speaker notes]", "Hi", "# Slide 2", "End"]
    assert read_document(file).text.split("\n\n") == expected


STALE = '<calcPr fullCalcOnLoad="1"/>'


@pytest.mark.parametrize(
    ("cell", "options", "shown"),
    [
        ('<c t="b"><v>0</v></c>', {}, "FALSE"),
        ('<c t="inlineStr"><is><t>a_x000A_b</t><rPh><t>no</t></rPh></is></c>', {}, "a\nb"),
        ('<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', {}, "#DIV/0! [=1/0]"),
        ("<c><v>0.30000000000000004</v></c>", {}, "0.3"),
        ('<c s="2"><v>45292</v></c>', {}, "2024-01-01"),
        ('<c s="2"><v>1</v></c>', {}, "1900-01-01"),
        ('<c s="2"><v>1</v></c>', {"settings": '<workbookPr date1904="1"/>'}, "1904-01-02"),
        ('<c s="2"><v>1e300</v></c>', {}, "1e+300"),
        ('<c s="1"><v>45292.5</v></c>', {"code": "d/m/yy h:mm"}, "2024-01-01 12:00:00"),
        ('<c s="1"><v>1.5</v></c>', {"code": "[h]:mm"}, "36:00:00"),
        ('<c s="1"><v>0.256</v></c>', {"code": "0%"}, "25.6%"),
        ('<c s="1"><v>3</v></c>', {"code": '[Red]0 "days"'}, "3"),
        ("<c><f>A2</f><v>0</v></c>", {}, "0 [=A2]"),
        ('<c t="str"><f>A2</f><v></v></c>', {}, "[=A2]"),
        ("<c><f>A2</f><v>7</v></c>", {"settings": STALE}, "7 [=A2]"),
        ("<c><f>A2</f><v>0</v></c>", {"settings": STALE}, "[=A2, not computed]"),
        ("<c><f>A2</f><v/></c>", {}, "[=A2, not computed]"),
    ],
)
def test_a_cell_reads_as_what_it_means(tmp_path, cell, options, shown):
    document = read_document(workbook(tmp_path / "a.xlsx", f"<row>{cell}</row>", **options))
    assert document.blocks[1].rows == [["", "A"], ["1", shown]]
    assert document.content == shown  # no rule may find the row's number
    assert document.has_uncomputed_formulas == ("not computed" in shown)


@pytest.mark.parametrize("seed", range(10))
def test_every_cell_keeps_its_row_and_column(tmp_path, seed):
    rng = Random(seed)
    columns = ["A", "B", "Z", "AA", "AZ", "XFD"]
    places = list({(rng.choice(columns), rng.randint(1, 9) ** 6) for _ in range(20)})
    places.sort()
    strings = [f"{n}{rng.choice('<&|é請 ')}" for n in range(len(places))]
    rows = "".join(
        f'<row r="{row}"><c r="{column}{row}" t="s"><v>{n}</v></c></row>'
        for n, (column, row) in enumerate(places)
    )
    letters, *read = read_document(workbook(tmp_path / "a.xlsx", rows, strings)).blocks[1].rows
    found = {
        (column, int(row[0])): text
        for row in read
        for column, text in zip(letters[1:], row[1:], strict=True)
        if text
    }
    assert found == dict(zip(places, strings, strict=True))


def test_damage_gives_the_same_text_or_none(tmp_path):
    path = tmp_path / "a.docx"
    file = word(path, said("Total 150"))
    whole = path.read_bytes()
    rng = Random(0)
    texts = set()
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        path.write_bytes(damaged[: rng.choice([None, None, rng.randrange(len(whole))])])
        document = read_document(file)
        texts.add(document and document.text)
    assert texts == {"Total 150", None}


def test_what_cannot_be_read_whole_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_XML_BYTES", 50_000)
    monkeypatch.setattr(documents, "MAX_CHARACTERS", 10_000)
    entities = '<!DOCTYPE d [<!ENTITY a "b">]><document><p><t>&a;</t></p></document>'
    wide = '<tbl><tr><tc><tcPr><gridSpan w:val="999999999999"/></tcPr></tc></tr></tbl>'
    diagonal = "".join(f"<row>{'<c/>' * n}<c><v>1</v></c></row>" for n in range(70))
    repeated = "<row>" + '<c t="s"><v>0</v></c>' * 20 + "</row>"
    files = [
        File("lost.docx", "0"),
        text_file("text.docx", "hello"),
        word(tmp_path / "other.zip", said("a")),
        office(tmp_path / "entities.docx", entities),
        office(tmp_path / "entities-wide.docx", entities.encode("utf-16")),
        word(tmp_path / "bomb.docx", " " * 50_000),
        word(tmp_path / "bzip.docx", said("a"), method=zipfile.ZIP_BZIP2),
        word(tmp_path / "deep.docx", "<a>" * 200 + "</a>" * 200),
        word(tmp_path / "wide.docx", wide),
        workbook(tmp_path / "diagonal.xlsx", diagonal),
        workbook(tmp_path / "repeated.xlsx", repeated, ["a" * 1000]),
        workbook(tmp_path / "no-string.xlsx", repeated),
    ]
    assert [file.name for file in files if read_document(file)] == []
