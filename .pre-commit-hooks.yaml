- id: symderive-check
  name: check derivations
  description: Check the mathematics in Markdown, LaTeX and notebooks, step by step.
  entry: symderive check
  language: python
  files: (?i)\.(md|markdown|qmd|rmd|tex|ipynb)$
  require_serial: true
