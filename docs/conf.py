"""The manual as a site: ``sphinx-build -W docs build/site``."""

import ecocloss

project, release = "ecocloss", ecocloss.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
html_theme, html_show_copyright = "furo", False
templates_path, exclude_patterns = ["templates"], ["templates"]
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints = "none"
numpydoc_show_class_members = False
