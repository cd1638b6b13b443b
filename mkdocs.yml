site_name: bnnoise
site_description: Bayesian classifiers and regressors under noisy training data, and audits of a table's labels.
use_directory_urls: false # so that site/index.html opens from the disk

theme:
  name: material
  font: false # or each page would fetch fonts from a third party
  features: [content.code.copy, navigation.footer, navigation.sections]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # The docstrings list the keywords that pass through **options.
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Tutorials:
      - tutorials/clean-a-table.md
      - tutorials/compare-methods.md
  - Working with a table:
      - how-to/audit-labels.md
      - how-to/review-labels.md
      - how-to/review-on-the-page.md
      - how-to/review-as-a-team.md
      - how-to/review-a-changing-table.md
      - how-to/find-wrong-cells.md
      - how-to/use-annotators.md
      - how-to/import-from-labelling-tools.md
      - how-to/work-with-images.md
      - how-to/work-with-numbers.md
      - how-to/fit-and-predict.md
      - how-to/fit-on-images.md
      - how-to/check-a-batch.md
      - how-to/serve-a-model.md
  - Comparing methods:
      - how-to/run-a-sweep.md
      - how-to/write-a-report.md
      - how-to/measure-uncertainty.md
      - how-to/compare-regressors.md
      - how-to/tune-a-method.md
      - how-to/use-your-own-network.md
      - how-to/add-a-method.md
      - how-to/add-noise-or-a-metric.md
      - how-to/use-a-server-or-cluster.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/tables.md
      - reference/images.md
      - reference/numbers.md
      - reference/audit-files.md
      - reference/model-files.md
      - reference/settings.md
      - reference/methods.md
      - reference/networks.md
      - reference/noise.md
      - reference/runs.md
      - reference/report-files.md
      - glossary.md
  - How the statistics work:
      - statistics/audit.md
      - statistics/reasons.md
      - statistics/cells.md
      - statistics/review.md
      - statistics/annotators.md
      - statistics/true-accuracy.md
      - statistics/numbers.md
      - statistics/noisy-label-losses.md
      - statistics/temperature-scaling.md
      - statistics/uncertainty.md
      - statistics/report.md
  - How well it does:
      - benchmarks/audit.md
      - benchmarks/review.md
      - benchmarks/cells.md
      - benchmarks/images.md
      - benchmarks/annotators.md
      - benchmarks/models.md
      - benchmarks/numbers.md
      - benchmarks/replication.md
      - benchmarks/findings.md
      - benchmarks/networks.md
      - benchmarks/speed.md
      - benchmarks/tables.md
  - The project:
      - how-to/upgrade.md
      - development.md
