import re

from markdown_it import MarkdownIt

from stuart.review import pages
from stuart.review.summary import ReviewResult, SignatureChange


def test_names_stay_text_in_the_mermaid_picture():
    links = [('odd"]<b>.py:with_tax', "shop.cart:Cart.__init__")]
    empty = dict.fromkeys(("commits", "changes", "test_changes", "signatures", "untested"), [])
    text = pages.markdown(ReviewResult(base="main", links=links, **empty))
    assert '["odd#34;#93;#60;b#62;.py:with_tax"]' in text
    assert '["shop.cart:Cart.#95;#95;init#95;#95;"]' in text


def test_every_entry_of_a_long_list_is_reachable_unless_a_limit_says_so():
    names = [f"shop.cart:é{number}" for number in range(37)]
    callers = dict.fromkeys((f"{name}_caller" for name in names), False)
    signatures = [SignatureChange(name, "def f()", "def f(a)", callers) for name in names]
    empty = dict.fromkeys(("commits", "changes", "links"), [])
    review = ReviewResult(
        base="main", test_changes=names, untested=names, signatures=signatures, **empty
    )
    page = MarkdownIt().render(pages.markdown(review))
    assert page.count("<code>shop.cart:é36</code>") == 3
    assert page.count("<code>shop.cart:é36_caller</code>") == 37
    assert len(re.findall(r"<summary>and 29 more</summary>\s*<ul>", page)) == 37
    for limit in (300, 301, 20_000):
        short = pages.markdown(review, limit)
        assert len(short.encode()) <= limit
        assert "<details>" not in short
        assert short.endswith("prints all of it.\n")
