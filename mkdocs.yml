site_name: tetherfit
strict: true
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}
validation: {anchors: warn, omitted_files: warn}
markdown_extensions: [pymdownx.snippets]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start: [index.md, tutorial.md, equivalents.md]
  - Experiments: [designs.md, surfaces.md, acting.md]
  - Other models: [linear.md, lines.md, mixing.md, nonlinear.md, derivatives.md]
  - In and out: [files.md, reports.md]
  - Reference: [api.md, operations.md, methods.md, accuracy.md, performance.md, architecture.md, changelog.md]
