from stuart.layout import Layout


def test_only_an_import_made_here_names_the_origin(tmp_path):
    layout, private, imported = Layout(tmp_path), tmp_path / "private", tmp_path / "imported"
    layout.remember_origin(imported)
    assert layout.origin == imported
    layout.scratch("origin").write_text(str(private))
    assert layout.origin is None
