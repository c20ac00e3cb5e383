"""Tables for the manual."""


def print_row(*cells):
    """A figure that is NaN is left blank."""
    print("| " + " | ".join(cells).replace("+nan", "").replace("nan", "") + " |")


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))
