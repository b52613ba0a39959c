site_name: cptkit
site_description: Find changepoints in a series, and say how far to trust them.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: {docstring_style: numpy, docstring_options: {warnings: false}, show_source: false, show_root_heading: true, show_root_full_path: false, heading_level: 3}
hooks: [scripts/method_nav.py]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Getting started: index.md
  - How to:
      - Did my release move the metric?: how-to/release.md
      - Fail CI on a regression: how-to/ci.md
      - Is my station's record homogeneous?: how-to/station.md
  - Guide:
      - An analysis, start to finish: walkthrough.md
      - Which method when: choosing.md
      - Data in, results out: detecting.md
      - Comparing methods and many series: comparing.md
      - Is it real, and how large?: effects.md
      - Which of many series changed?: screening.md
      - Uncertainty: uncertainty.md
      - Scoring and benchmarks: scoring.md
      - Data with known truth: data.md
      - Power: power.md
      - Monitoring: monitoring.md
      - The default monitor: monitoring-auto.md
      - Clusters: clusters.md
      - Compiling: compiling.md
      - With other libraries: libraries.md
      - From ruptures or R: migrating.md
  - Command line:
      - Commands: command-line.md
      - Reading files: files.md
      - The report: report.md
  - Methods: []  # filled from the registry by the hook
  - Reference:
      - Functions: reference.md
      - Speed: speed.md
      - Limits: limits.md
      - Adding a method: extending.md
      - Architecture: architecture.md
