site_name: gaptree
theme: readthedocs
strict: true
hooks: [docs/command_reference.py]
exclude_docs: "*.py"
markdown_extensions: [tables, fenced_code, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_heading: true
            show_bases: false
            heading_level: 3
            docstring_options: {warn_unknown_params: false}
nav:
  - index.md
  - Tutorials: [concepts.md, range-review.md]
  - Reference: [methods.md, inputs.md, api.md, command.md, embedding.md]
  - Evidence: [accuracy.md, speed.md]
  - contributing.md
