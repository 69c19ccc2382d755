"""The errors of sample's own options."""


def top_p_out_of_range(value: object) -> Exception:
    return ValueError(f"top_p is {value!r}; pass a real number in (0, 1], or None to keep all")
