import random

from markdown_it import MarkdownIt

from stuart.markup import code, fenced, plain

PIECES = [*"`*_[]()<>&|#~\\!-+=.\n a", "```", "12", "&amp;", "<b>", "http://a", "    "]
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def texts():
    chance = random.Random(1)
    made = ("".join(chance.choices(PIECES, k=chance.randint(1, 8))) for _ in range(500))
    return ["12. twelve", "3) three", *filter(str.strip, made)]


def inline(markdown):
    opening, line, _ = MARKDOWN.parse(markdown)
    assert opening.type == "paragraph_open"
    return [(token.type, token.content) for token in line.children]


def test_any_text_stays_text():
    for text in texts():
        line = " ".join(text.split())
        assert inline(plain(text)) == [("text", line)]
        assert inline(code(text)) == [("code_inline", line)]
        (block,) = MARKDOWN.parse(fenced(text))
        assert block.content.rstrip() == text.rstrip()
