from stuart.records.split import read_file
from stuart.records.tree import Tree


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def tree_of(files):
    """A tree from {path: text or bytes}."""
    return Tree.of(read_file(path, as_bytes(content)) for path, content in files.items())


def edited(tree, files):
    """The tree with {path: text, bytes or None} applied."""
    return tree.changed(
        {
            path: None if content is None else read_file(path, as_bytes(content))
            for path, content in files.items()
        }
    )


def write_files(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(as_bytes(content))
    return folder
