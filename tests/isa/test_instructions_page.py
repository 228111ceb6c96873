from instructions_page import PAGE, fresh_page


def test_the_page_is_not_stale():
    assert PAGE.read_text() == fresh_page(), "run `python tests/isa/instructions_page.py`"
