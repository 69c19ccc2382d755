"""The errors of sample's own options."""


def top_p_out_of_range(value: object) -> Exception:
    return ValueError(f"top_p is {value!r}; pass a real number in (0, 1], or None to keep all")


def bad_size(kind: type[Exception], size: object) -> Exception:
    return kind(f"size is {size!r}; pass an integer of at least 0, a tuple of them, or None")
