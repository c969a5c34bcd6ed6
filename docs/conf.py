"""Sphinx settings."""

project = "scanpy_cellstate"
copyright = "2027, the scanpy_cellstate developers"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = project
autodoc_typehints = "none"
autodoc_default_options = {"members": True}
autosummary_generate = True
napoleon_use_rtype = False
napoleon_custom_sections = [("Returns", "notes_style")]
myst_heading_anchors = 3
nb_execution_mode = "off"
