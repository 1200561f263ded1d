import json
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sprig import ParseNode, SprigError
from sprig.grammar.tree_json import MAX_BYTES, SavedTree, read_tree
from sprig.tasks.parsed_image import ParsedImage
from tests import DATA
from tests.tasks.damage import altered
from tests.tasks.helpers import blocks, hole
from tests.train.damage import damaged, memory_cap

KEPT = DATA / "tasks" / "tree-v1.json"
RIGHT = [ParseNode((8, 0, 16, 8), 3, texel=1), ParseNode((8, 8, 16, 16), 4, texel=0)]
HALVES = [ParseNode((0, 0, 8, 16), 1, texel=7), ParseNode((8, 0, 16, 16), 2, "H", 8, None, RIGHT)]
TREE = ParseNode((0, 0, 16, 16), 0, "V", 8, None, HALVES, -12.5)


def test_the_kept_file_opens_and_is_what_we_write():
    saved = SavedTree(TREE, 'a café, "red"', "v0.1:0123abcd")
    assert read_tree(KEPT) == saved
    assert json.loads(saved.to_json()) == json.loads(KEPT.read_text())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows_reads_the_same(tmp_path, encoding):
    text = json.dumps(json.loads(KEPT.read_text()), indent=2, ensure_ascii=False)
    (tmp_path / "t.json").write_text(text, encoding, newline="\r\n")
    assert read_tree(tmp_path / "t.json") == read_tree(KEPT)


def test_whole_numbers_may_have_a_point(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(json.loads(KEPT.read_text(), parse_int=float)))
    assert read_tree(tmp_path / "t.json").to_json() == read_tree(KEPT).to_json()


def nested(depth):
    node = '{"rect": [0, 0, 8, 8], "symbol": 0, "children": ['
    return KEPT.read_text().split('"tree":')[0] + f'"tree": {node * depth}{"]}" * depth}}}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KEPT.read_text().replace('"version": 1', '"version": 2'), "format version 2"),
        (KEPT.read_text().replace('"cut_px": 8', '"cut_px": 4', 1), "two sides of its cut"),
        (KEPT.read_text().replace('"texel": 7', '"texel": -7'), "tree.children.0.texel"),
        (KEPT.read_text().replace(', "texel": 7', ""), "needs a texel"),
        ("[]", "not a SPRIG tree"),
        (" " * (MAX_BYTES + 1), "limit of 4 MiB"),
        (nested(300), "t.json is nested too deeply"),
        (nested(20_000), "t.json is nested too deeply"),
        ("[" * 2_000_000, "t.json is nested too deeply"),
    ],
    ids=range(9),
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(SprigError, match=message):
        read_tree(tmp_path / "t.json")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.one_of(damaged(KEPT.read_bytes()), altered(json.loads(KEPT.read_text()))))
def test_a_damaged_file_gives_one_line_or_still_a_tiling(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(data)
    try:
        with memory_cap():
            tree = read_tree(path).tree
    except SprigError as error:
        assert str(path) in str(error)
        assert len(str(error)) < len(str(path)) + 400
    else:
        assert (sum(hole(leaf.rect, (16, 16)) for leaf in tree.leaves()) == 1).all()


def test_a_tree_prints_one_node_a_line():
    assert str(TREE).splitlines() == [
        "0,0,16,16  symbol 0  cut x=8",
        "├ 0,0,8,16  symbol 1  texel 7",
        "└ 8,0,16,16  symbol 2  cut y=8",
        "  ├ 8,0,16,8  symbol 3  texel 1",
        "  └ 8,8,16,16  symbol 4  texel 0",
    ]


def test_notebooks_get_each_leaf_and_the_caption_as_text():
    def read(html):
        parser, tags, text = HTMLParser(), [], []
        parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), text.append
        parser.feed(html)
        return tags, text

    assert read(TREE._repr_html_())[0].count("rect") == 3
    tags, text = read(ParsedImage(blocks(size=(16, 16)), TREE, "<b>&amp;")._repr_html_())
    assert (tags.count("rect"), tags.count("image"), tags.count("b")) == (3, 1, 0)
    assert "<b>&amp;" in text
