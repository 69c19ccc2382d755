"""Sphinx's settings. With the `docs` extra installed, run `sphinx-build docs build/html`."""

from sphinx.application import Sphinx

import softmax_c

project = "softmax_c"
release = softmax_c.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
templates_path = ["templates"]

# The pages link to each other's headings in the way that GitHub understands.
myst_heading_anchors = 3
# A name in single backticks links to its function, if it is one.
default_role = "autolink"
# The docstrings give each parameter's type in words.
autodoc_typehints = "none"
numpydoc_show_class_members = False
# Strings in the docstrings, such as "mean", are to be copied into code.
smartquotes = False

html_theme = "pydata_sphinx_theme"
html_title = f"{project} {release}"
html_theme_options = {"header_links_before_dropdown": 6}
html_context = {"default_mode": "auto"}
html_show_copyright = False
html_show_sourcelink = False
# Only the functions have pages below them to list in a sidebar.
html_sidebars: dict[str, list[str]] = {"*": [], "api": ["sidebar-nav-bs"]}


def omit_ufunc_signature(app: Sphinx, kind: str, *details: object) -> tuple[None, None] | None:
    """Sphinx takes a ufunc for data, and version 9 fails when numpydoc gives data a signature."""
    return (None, None) if kind == "data" else None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-signature", omit_ufunc_signature, priority=400)  # Before numpydoc.
