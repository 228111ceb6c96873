from instructions_page import PAGE, fresh_page, supported


def test_the_page_is_not_stale():
    assert PAGE.read_text() == fresh_page(), "run `python tests/isa/instructions_page.py`"


def test_the_list_of_forms_names_their_types():
    assert supported()["popc"] == ["popc(.b32|.b64)"]
