from stuart.review import pages
from stuart.review.summary import Review


def test_names_stay_text_in_the_mermaid_picture():
    links = [('odd"]<b>.py:with_tax', "shop.cart:Cart.__init__")]
    text = pages.markdown(Review("main", [], [], [], [], [], links))
    assert '["odd#34;#93;#60;b#62;.py:with_tax"]' in text
    assert '["shop.cart:Cart.#95;#95;init#95;#95;"]' in text
