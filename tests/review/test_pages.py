from stuart.review import pages
from stuart.review.summary import ReviewResult


def test_names_stay_text_in_the_mermaid_picture():
    links = [('odd"]<b>.py:with_tax', "shop.cart:Cart.__init__")]
    empty = dict.fromkeys(("commits", "changes", "test_changes", "signatures", "untested"), [])
    text = pages.markdown(ReviewResult(base="main", links=links, **empty))
    assert '["odd#34;#93;#60;b#62;.py:with_tax"]' in text
    assert '["shop.cart:Cart.#95;#95;init#95;#95;"]' in text
