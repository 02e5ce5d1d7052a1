"""Prints tables in the terminal."""


def print_table(rows: list[list[str]], title: str, note: str = "") -> None:
    """Print `rows` as a table between `title` and `note`. The first row is the header."""
    from rich import box, console, table  # imported here, because JSON output does not need rich

    def escape_text(text: str) -> str:
        """Return `text` with an escape for each character outside the terminal's encoding."""
        return text.encode(stdout.encoding, "backslashreplace").decode(stdout.encoding)

    stdout = console.Console(markup=False, highlight=False, emoji=False)
    if not stdout.is_terminal:
        stdout.width = 1000  # do not wrap lines that go to a file or a pipe
    columns = [table.Column(escape_text(name), overflow="fold") for name in rows[0]]
    body = table.Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows[1:]:
        body.add_row(*map(escape_text, row))
    stdout.print(escape_text(title), body, escape_text(note), sep="\n")
